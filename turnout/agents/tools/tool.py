"""What platform actions and outside tools have in common."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import Field

from turnout.agents.tools.ranking import Card
from turnout.core.caller import Caller
from turnout.core.fields import View
from turnout.llm.messages import ToolSpec

PLATFORM = "platform"
EVERYTHING = "*"
MAX_NAME_CHARS = 64  # OpenAI's limit


class Permission(StrEnum):
    READ = "read"
    WRITE = "write"
    DESTRUCTIVE = "destructive"


@dataclass(frozen=True, kw_only=True)
class Tool(Card):
    parameters: dict[str, Any]
    permission: Permission
    group: str = PLATFORM
    admin_only: bool = False
    outside: bool = False
    """Its effect is in an outside system, so Turnout cannot tell whether a lost call ran."""

    def is_open_to(self, caller: Caller) -> bool:
        if self.permission == Permission.DESTRUCTIVE and not caller.can_confirm:
            return False
        return caller.is_admin or not self.admin_only

    def is_among(self, assigned: Collection[str]) -> bool:
        return EVERYTHING in assigned or self.group in assigned or self.name in assigned

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=self.parameters)

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0].partition(". ")[0].rstrip(".")[:200]


class ToolView(View):
    name: str
    description: str
    permission: Permission
    group: str = Field(description="`platform`, or the name of a tool server.")
    parameters: dict[str, Any] = Field(description="The JSON Schema of its arguments.")
