from dataclasses import dataclass, field
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from turnout.core.errors import Forbidden

Role = Literal["admin", "member"]


class RequestUser(BaseModel):
    id: str
    email: str | None = None
    name: str | None = None
    auth_type: Literal["api_key", "jwt", "webhook", "operator", "channel"]
    clerk_user_id: str | None = None

    @property
    def label(self) -> str:
        return self.email or self.name or self.id


@dataclass(frozen=True)
class Caller:
    workspace_id: UUID
    role: Role
    user: RequestUser
    may_approve: bool = field(default=False, kw_only=True)  # a member who may approve plans

    @classmethod
    def operator(cls, workspace_id: UUID) -> "Caller":
        """Whoever runs the command line has access to the database already, and needs no key."""
        return cls(workspace_id, "admin", RequestUser(id="operator", auth_type="operator"))

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"

    @property
    def can_confirm(self) -> bool:
        """A webhook has no person who could confirm."""
        return self.user.auth_type != "webhook"

    @property
    def is_approver(self) -> bool:
        return self.is_admin or self.may_approve

    def require_approver(self) -> None:
        if not self.is_approver:
            raise Forbidden(
                "This needs an admin, or a member who may approve plans. An admin can allow that."
            )

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden("This needs the admin role.")
