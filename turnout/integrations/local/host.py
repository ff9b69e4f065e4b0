from turnout.code.git import Remote
from turnout.core.errors import NotFound
from turnout.core.roles.code_host import GitAccess, NewPull, PullRequest


class LocalRepository:
    """It takes branches, and has no pull requests."""

    def __init__(self, path: str) -> None:
        self._path = path

    async def access(self) -> GitAccess:
        return GitAccess(self._path)

    async def require_push(self) -> None:
        await Remote(self._path).default_branch()  # git refuses a folder that is not the user's own

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        return []

    async def pull(self, number: int) -> PullRequest:
        raise NotFound("A local repository has no pull requests.")

    async def open_pull(self, new: NewPull) -> None:
        return None

    async def close_pull(self, number: int) -> None:
        pass
