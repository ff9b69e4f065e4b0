from pathlib import PurePosixPath
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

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
    build: str | None = Field(None, description="Run before the tests, without the network.")
    test: str = Field(min_length=1, description="Test files go at the end, or in place of {files}.")
    all_tests: str = Field("", description="What takes the place of the files when all tests run.")
    runner: RunnerName | None = Field(None, description="Needed only if `test` does not name it.")
    env: dict[str, str] = Field({}, description="Variables for the tests.")

    @field_validator("path")
    @classmethod
    def _inside_the_repository(cls, path: str) -> str:
        folder = PurePosixPath(path)
        if folder.is_absolute() or ".." in folder.parts:
            raise ValueError("must be a folder inside the repository, such as services/billing")
        return str(folder)
