"""The fields that Turnout reads of a pull request, its remarks and its commits' statuses."""

from typing import Literal

from pydantic import AliasChoices, AwareDatetime, BaseModel, Field

from turnout.core.roles.reviews import Author, Remark

_GITEA_GHOST, _GITEA_ACTIONS = -1, -2


class _Account(BaseModel):
    id: int
    login: str
    type: str = "User"


class _End(BaseModel):
    ref: str
    sha: str


class ApiPull(BaseModel):
    node_id: str = ""  # GitHub's, for GraphQL
    state: Literal["open", "closed"]
    draft: bool | None = None
    title: str
    body: str | None = None
    head: _End
    base: _End
    mergeable: bool | None = None
    merged: bool = False
    updated_at: AwareDatetime | None = None
    merged_at: AwareDatetime | None = None


class Written(BaseModel):
    id: int
    user: _Account | None = None
    body: str | None = None
    html_url: str | None = None

    @property
    def author(self) -> Author | None:
        if not (user := self.user) or user.id == _GITEA_GHOST:
            return None
        is_bot = user.type == "Bot" or user.id == _GITEA_ACTIONS
        return Author(id=str(user.id), login=user.login, is_bot=is_bot)

    def remark(self, kind: Literal["comment", "review", "inline"], **more: object) -> Remark:
        fields = {"kind": kind, "id": str(self.id), "author": self.author, "url": self.html_url or None}
        return Remark.model_validate(fields | {"body": self.body or ""} | more)


class PullComment(Written):
    created_at: AwareDatetime


class InlineComment(PullComment):
    pull_request_review_id: int | None = None
    path: str
    diff_hunk: str | None = None


class Review(Written):
    state: str
    submitted_at: AwareDatetime | None = None
    dismissed: bool = False  # Gitea's. GitHub changes the state instead
    comments_count: int = 0  # Gitea's

    @property
    def is_submitted(self) -> bool:
        """Gitea lists a request for a review as a review."""
        return self.state not in ("PENDING", "REQUEST_REVIEW")

    @property
    def verdict(self) -> str | None:
        if self.state in ("CHANGES_REQUESTED", "REQUEST_CHANGES"):
            return "requests_changes"
        return "approves" if self.state == "APPROVED" else None


class CommitStatus(BaseModel):
    id: int
    context: str
    state: str = Field(validation_alias=AliasChoices("state", "status"))
    description: str | None = None
    target_url: str | None = None
