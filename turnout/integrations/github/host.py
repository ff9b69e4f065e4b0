"""A repository on GitHub, and its pull requests."""

from dataclasses import replace

from github import GithubException
from github.PullRequest import PullRequest as ApiPullRequest
from github.Repository import Repository as ApiRepository

from turnout.core.errors import Refused, Unavailable
from turnout.core.roles.code_host import Author, DraftsUnavailable, GitAccess, NewPull, PullRequest
from turnout.integrations.forge.pulls import pull_body, pull_title
from turnout.integrations.github.client import TOO_QUICK, GitHubClient, reason_of


class GitHubHost:
    def __init__(self, client: GitHubClient, full_name: str, author: Author | None = None) -> None:
        self._author = author or Author()
        self._client = client
        self._name = full_name

    async def access(self) -> GitAccess:
        return replace(await self._client.git_access(self._name), author=self._author)

    async def require_push(self) -> None:
        self._client.forget_token(self._name)  # only a new one shows what an App may do now
        if not (await self._client.repository(self._name)).can_push:
            raise Refused(f"The credentials may read {self._name} but not push to it.")

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        """The last 100."""

        def find(repository: ApiRepository, name: str) -> list[PullRequest]:
            return [_pull_request(pull) for pull in _pulls_from(repository, name, branch)]

        return await self._client.call_on(self._name, "list the pull requests", find)

    async def pull(self, number: int) -> PullRequest:
        def read(repository: ApiRepository, _: str) -> PullRequest:
            return _pull_request(repository.get_pull(number))

        return await self._client.call_on(self._name, f"read pull request {number}", read)

    async def open_pull(self, new: NewPull) -> PullRequest:
        title = pull_title(new.title)
        body = pull_body(new)

        def create(repository: ApiRepository, name: str) -> PullRequest:
            try:
                pull = repository.create_pull(new.base, new.branch, title=title, body=body, draft=new.draft)
            except GithubException as error:
                if error.status != 422 or TOO_QUICK in reason_of(error):
                    raise
                if "A pull request already exists for" not in reason_of(error):
                    raise _why_no_pull(reason_of(error), name, new.branch, new.base) from None
                for pull in _pulls_from(repository, name, new.branch):
                    if pull.state == "open" and pull.base.ref == new.base:
                        return _pull_request(pull)
                raise Unavailable(
                    f"GitHub has a pull request for {new.branch}, but does not list it yet."
                ) from None
            return _pull_request(pull)

        return await self._client.call_on(self._name, "open a pull request", create)

    async def close_pull(self, number: int) -> None:
        def close(repository: ApiRepository, _: str) -> None:
            repository.get_pull(number).edit(state="closed")

        await self._client.call_on(self._name, f"close pull request {number}", close)


def _pulls_from(repository: ApiRepository, full_name: str, branch: str) -> list[ApiPullRequest]:
    # PyGithub's own list follows links without end, and to subdomains, with no timeout or address check.
    head = f"{full_name.partition('/')[0]}:{branch}"
    query = {"state": "all", "head": head, "sort": "created", "direction": "desc", "per_page": 100}
    headers, page = repository.requester.requestJsonAndCheck("GET", f"{repository.url}/pulls", query)
    pulls = [ApiPullRequest(repository.requester, headers, each, completed=True) for each in page]
    return [pull for pull in pulls if pull.head.ref == branch]


def _pull_request(pull: ApiPullRequest) -> PullRequest:
    return PullRequest(
        number=pull.number,
        url=pull.html_url,
        branch=pull.head.ref,
        head_commit=pull.head.sha,
        draft=bool(pull.draft),
        state="open" if pull.state == "open" else "closed",
        merged=pull.merged_at is not None,  # lists leave `merged` out
        body=pull.body or "",
    )


def _why_no_pull(reason: str, full_name: str, branch: str, base: str) -> Refused:
    if reason.startswith("Draft pull requests are not supported"):
        return DraftsUnavailable(f"GitHub does not offer draft pull requests in {full_name}.")
    if "No commits between" in reason:
        return Refused(f"There is nothing to merge: {branch} has no commits that {base} lacks.")
    if "head is invalid" in reason:
        return Refused(f"GitHub has no branch {branch} in {full_name}. It was not pushed, or was deleted.")
    if "base is invalid" in reason:
        return Refused(f"GitHub has no branch {base} in {full_name} to merge into. Check the base branch.")
    if "body is too long" in reason.lower():
        return Refused("The pull request's description is longer than GitHub allows.")
    return Refused(f"GitHub refused to open a pull request in {full_name} (422): {reason}")
