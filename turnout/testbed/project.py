from pathlib import PurePosixPath
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from turnout.testbed.versions import parse_range

ServiceName = Literal["postgresql", "redis"]
RunnerName = Literal[
    "pytest",
    "unittest",
    "django",
    "node",
    "jest",
    "vitest",
    "mocha",
    "borp",
    "ava",
    "tape",
    "tap",
    "go",
    "cargo",
    "maven",
    "exit-code",
]


class Project(BaseModel):
    """How one folder of a repository is installed and tested. Both commands are shell, run in `path`."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    path: str = "."
    install: str | None = None
    fallbacks: list[str] = Field([], max_length=10, description="Tried in turn if `install` fails.")
    optional: list[str] = Field([], max_length=10, description="Run after the install. They may fail.")
    python: str | None = Field(None, max_length=200, description="The acceptable versions, such as >=3.12.")
    node: str | None = Field(None, max_length=200, description="The acceptable versions, such as 22.")
    services: list[ServiceName] = Field([], description="Each starts empty for every run of the tests.")
    build: str | None = Field(None, description="Run before the tests, without the network.")
    test: str = Field(min_length=1, description="Test files go at the end, or in place of {files}.")
    all_tests: str = Field("", description="What takes the place of the files when all tests run.")
    runner: RunnerName | None = Field(None, description="Needed only if `test` does not name it.")
    env: dict[str, str] = Field({}, description="Variables for the tests.")

    @property
    def installs(self) -> list[str]:
        return [self.install, *self.fallbacks] if self.install else []

    @property
    def whole_test(self) -> str:
        """The command for all tests, as a person would type it."""
        command = self.test if "{files}" in self.test else f"{self.test} {{files}}"
        return command.replace("{files}", self.all_tests).strip()

    @field_validator("python", "node")
    @classmethod
    def _a_range(cls, versions: str | None) -> str | None:
        return versions if versions and parse_range(versions) else None

    @field_validator("path")
    @classmethod
    def _inside_the_repository(cls, path: str) -> str:
        folder = PurePosixPath(path)
        if folder.is_absolute() or ".." in folder.parts:
            raise ValueError("must be a folder inside the repository, such as services/billing")
        return str(folder)
