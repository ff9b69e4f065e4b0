"""A tracker and a code host that live in memory. The contract tests hold them to the real ones' behaviour."""

from turnout.core.errors import NotFound
from turnout.core.roles.code_host import GitAccess, PullRequest
from turnout.core.roles.comment import as_markdown
from turnout.core.roles.tracker import Issue, IssueComment, Person

ME = Person(id="turnout", name="Turnout")


class MemoryTracker:
    def __init__(self):
        self.issues, self.said, self.links, self.statuses = {}, {}, {}, {}

    def file(self, summary, description=""):
        key = f"ticket/{chr(ord('z') - len(self.issues))}"  # no number, and in falling order
        self.issues[key] = Issue(
            id=key, key=key, project_key="ticket", summary=summary, description=description
        )
        self.said[key] = []
        return key

    async def myself(self):
        return ME

    async def issue(self, key):
        if key not in self.issues:
            raise NotFound(f"There is no ticket {key}.")
        return self.issues[key]

    async def comments(self, key):
        return list(self.said[key])

    async def is_trusted(self, person, repository):
        return True

    async def add_comment(self, key, comment, *, internal):
        self.said[key].append(
            IssueComment(id=f"c{len(self.said[key])}", author=ME, body=as_markdown(comment))
        )

    async def delete_comment(self, key, comment_id):
        self.said[key] = [each for each in self.said[key] if each.id != comment_id]

    async def link(self, key, *, url, title):
        self.links[key, url] = title

    async def move_to(self, key, status):
        self.statuses[key] = status


class MemoryHost:
    """Git itself is real: `path` is a repository."""

    def __init__(self, path=""):
        self.path, self.pulls = str(path), []

    async def access(self):
        return GitAccess(self.path)

    async def require_push(self):
        pass

    async def pulls_from(self, branch):
        return [each for each in reversed(self.pulls) if each.branch == branch]

    async def pull(self, number):
        return self.pulls[number - 1]

    async def open_pull(self, new):
        if known := [each for each in await self.pulls_from(new.branch) if each.state == "open"]:
            return known[0]
        number, given = len(self.pulls) + 1, new.model_dump(include={"branch", "body", "draft"})
        url = f"https://host.test/pulls/{number}"
        self.pulls.append(
            PullRequest(number=number, url=url, head_commit="", state="open", merged=False, **given)
        )
        return self.pulls[-1]

    async def close_pull(self, number):
        self.pulls[number - 1].state = "closed"
