from abc import abstractmethod
from typing import Any

from turnout.core.roles.credentials import ServiceCredentials
from turnout.core.settings import Settings
from turnout.llm.messages import ToolSpec


class ToolkitCredentials(ServiceCredentials):
    """A service that runs tools in other apps."""

    @abstractmethod
    async def tools(self, settings: Settings, toolkit: str) -> list[ToolSpec]: ...

    @abstractmethod
    async def execute(self, settings: Settings, tool: str, arguments: dict[str, Any]) -> Any: ...
