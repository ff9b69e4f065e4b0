"""A tracker and a code host that read from the real ones, and write nothing."""

from dataclasses import replace

from turnout.core.roles.code_host import CodeHost, GitAccess, NewPull, PullRequest
from turnout.core.roles.comment import Comment
from turnout.core.roles.tracker import Tracker


class Unwritten:
    """A tracker whose writes do nothing."""

    async def add_comment(self, key: str, comment: Comment, *, internal: bool) -> None:
        pass

    async def delete_comment(self, key: str, comment_id: str) -> None:
        pass

    async def link(self, key: str, *, url: str, title: str) -> None:
        pass

    async def move_to(self, key: str, status: str) -> None:
        pass


class DryTracker(Unwritten):
    def __init__(self, real: Tracker) -> None:
        self.myself, self.issue, self.comments = real.myself, real.issue, real.comments
        self.download, self.matches = real.download, real.matches
        self.is_trusted, self.is_member = real.is_trusted, real.is_member


class DryHost:
    def __init__(self, real: CodeHost) -> None:
        self._real = real
        self.require_push, self.pull = real.require_push, real.pull

    async def access(self) -> GitAccess:
        return replace(await self._real.access(), read_only=True)

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        return []  # so that it makes a fix of its own, and adopts no earlier attempt's

    async def open_pull(self, new: NewPull) -> None:
        return None

    async def close_pull(self, number: int) -> None:
        pass
