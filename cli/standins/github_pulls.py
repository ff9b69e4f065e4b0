"""One repository's pull requests on the GitHub stand-in."""

import re
from contextlib import AbstractContextManager

from cli.standins.github_answers import Answers, Json, Pull, error, timestamp
from cli.standins.github_git import BareRepository
from cli.standins.github_issues import Issues
from cli.standins.server import Reply, Request

_CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +([\w.-]+/[\w.-]+)?#(\d+)", re.I)
_TOO_LONG = "body is too long (maximum is 65536 characters)"


class Pulls:
    def __init__(
        self,
        answers: Answers,
        repository: Json,
        git: BareRepository,
        issues: Issues,
        lock: AbstractContextManager[object],
    ) -> None:
        self.all: list[Pull] = []
        self._answers = answers
        self._repository = repository
        self._owner = repository["owner"]["login"]
        self._git = git
        self._issues = issues
        self._lock = lock
        self._heads = git.heads()

    def find(self, number: int) -> Pull | None:
        return next((pull for pull in self.all if pull.number == number), None)

    def shown(self, pull: Pull) -> Json:
        is_open = pull.state == "open"
        mergeable = bool(self._git.merged_tree(pull.base_commit, pull.head_commit)) if is_open else None
        times = [self._issues.get(pull.number).updated_at, *(each.created_at for each in pull.reviews)]
        return self._answers.pull(pull, self._repository, mergeable=mergeable) | {"updated_at": max(times)}

    def addresses(self, pull: Pull) -> tuple[str, str]:
        """In the API, and on the site."""
        repository = self._repository
        return f"{repository['url']}/pulls/{pull.number}", f"{repository['html_url']}/pull/{pull.number}"

    def announce(self, action: str, pull: Pull, by: str | None) -> None:
        if self._issues.webhooks.hooks:
            shown = self.shown(pull)
            self._issues.webhooks.announce(
                "pull_request", by, action=action, number=pull.number, pull_request=shown
            )

    def follow_branches(self) -> None:
        """An open pull request moves with its branches, and closes when its own is deleted."""
        with self._lock:
            before, self._heads = self._heads, self._git.heads()
            for branch, commit in self._heads.items():
                if commit != (old := before.get(branch, "0" * 40)):
                    self._issues.webhooks.announce(
                        "push", None, ref=f"refs/heads/{branch}", before=old, after=commit
                    )
            for pull in [pull for pull in self.all if pull.state == "open"]:
                pull.base_commit = self._heads.get(pull.base, pull.base_commit)
                if pull.branch not in self._heads:
                    self.close(pull, by=None)
                elif pull.head_commit != self._heads[pull.branch]:
                    pull.head_commit = self._heads[pull.branch]
                    self.announce("synchronize", pull, None)

    def close(self, pull: Pull, *, by: str | None) -> None:
        with self._lock:
            pull.state, pull.closed_at = "closed", timestamp()
            self._issues.get(pull.number).state = "closed"
            self.announce("closed", pull, by)

    def merge(self, pull: Pull, *, by: str) -> None:
        """With a merge commit. It closes the issues that the description says it fixes."""
        with self._lock:
            self.follow_branches()
            if pull.state != "open" or pull.draft:
                raise ValueError("Only an open pull request that is no draft can be merged.")
            self._git.merge(pull.base, pull.head_commit, f"Merge pull request #{pull.number}")
            pull.merged = True
            self.close(pull, by=by)
            for place, number in _CLOSING.findall(pull.body if pull.base == self._git.default_branch else ""):
                if place.lower() in ("", self._repository["full_name"].lower()):
                    self._issues.close(int(number), by=by)
            self.follow_branches()

    def mark_ready(self, pull: Pull, *, by: str) -> None:
        with self._lock:
            if pull.draft:
                pull.draft = False
                self.announce("ready_for_review", pull, by)

    def serve_list(self, request: Request) -> Reply:
        state = request.query.get("state", "open")
        owner, colon, branch = request.query.get("head", "").partition(":")
        pulls = [pull for pull in self.all if state in ("all", pull.state)]
        if colon:  # a head without its owner filters nothing
            pulls = [pull for pull in pulls if (owner.lower(), branch) == (self._owner.lower(), pull.branch)]
        if request.query.get("direction") != "asc":
            pulls.reverse()
        return Reply(json=[self._answers.listed_pull(pull, self._repository) for pull in pulls])

    def serve_new(self, request: Request, caller: str) -> Reply:
        asked, heads = request.json, self._heads
        branch, base, body = asked["head"].rpartition(":")[2], asked["base"], asked.get("body") or ""
        for end, name in (("head", branch), ("base", base)):
            if name not in heads:
                return invalid(field=end, code="invalid")
        if len(body) > 65_536:
            return invalid(code="custom", field="body", message=_TOO_LONG)
        if any((pull.branch, pull.base, pull.state) == (branch, base, "open") for pull in self.all):
            return invalid(
                code="custom", message=f"A pull request already exists for {self._owner}:{branch}."
            )
        if not self._git.commits_between(heads[base], heads[branch]):
            return invalid(code="custom", message=f"No commits between {base} and {branch}")
        number = self._issues.file(asked["title"], body, author=caller, is_pull=True).number
        draft = asked.get("draft", False)
        pull = Pull(number, branch, base, asked["title"], body, draft, heads[branch], heads[base], caller)
        self.all.append(pull)
        self.announce("opened", pull, caller)
        return Reply(201, self.shown(pull))

    def serve_edit(self, request: Request, pull: Pull, caller: str) -> Reply:
        asked = request.json
        if len(asked.get("body", "")) > 65_536:
            return invalid(code="custom", field="body", message=_TOO_LONG)
        if edited := {"title", "body"} & asked.keys():
            for name in edited:
                setattr(pull, name, asked[name])
            self.announce("edited", pull, caller)
        if (pull.state, asked.get("state")) == ("open", "closed"):
            self.close(pull, by=caller)
        pull.state = asked.get("state", pull.state)
        return Reply(json=self.shown(pull))

    def serve_review_request(self, request: Request, pull: Pull, caller: str) -> Reply:
        people, teams = request.json.get("reviewers", []), request.json.get("team_reviewers", [])
        if pull.author in people:
            return error(422, "Review cannot be requested from pull request author.")
        if not all(each.lower() in self._issues.roles for each in people) or set(teams) - self._issues.teams:
            return error(422, "Reviews may only be requested from collaborators.")
        pull.requested_reviewers = list(dict.fromkeys([*pull.requested_reviewers, *people]))
        pull.requested_teams = list(dict.fromkeys([*pull.requested_teams, *teams]))
        self.announce("review_requested", pull, caller)
        return Reply(201, self._answers.listed_pull(pull, self._repository))


def invalid(**detail: str) -> Reply:
    return Reply(
        422, error(422, "Validation Failed").json | {"errors": [{"resource": "PullRequest"} | detail]}
    )
