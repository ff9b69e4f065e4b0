from typing import Annotated

from pydantic import Field

from turnout.fields import Input, Name


class RepositoryOptions(Input):
    base_branch: Name | None = Field(None, description="The repository's default branch if left out.")
    review_status: Name = Field("In Review", description="Where a ticket goes once it has a pull request.")
    protected_paths: Annotated[list[Name], Field(max_length=200)] = Field(
        default_factory=list, description="Globs that no fix may touch, beside CI configuration."
    )
    skip_ci: bool = Field(False, description="Mark commits [skip ci], so that a push runs no workflow.")
    allow_non_draft: bool = Field(
        False, description="Open an ordinary pull request where drafts are refused."
    )
