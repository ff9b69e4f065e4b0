"""The trackers and code hosts that `turnout setup` offers, and what its flags say of each."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import typer

from turnout.core.roles.credentials import HostCredentials, TrackerCredentials, kind_name
from turnout.services import CONNECTION_KINDS

TRACKERS = {kind_name(each): each for each in CONNECTION_KINDS if issubclass(each, TrackerCredentials)}
HOSTS = {kind_name(each): each for each in CONNECTION_KINDS if issubclass(each, HostCredentials)}


def option(help: str | None, envvar: str | None = None) -> Any:
    return typer.Option(help=help, envvar=envvar, show_default=False)


def with_site_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --KIND-url and --KIND-token for each service that has no flags of its own, as `**options`."""
    declared = inspect.signature(command).parameters
    parameters = [each for each in declared.values() if each.kind != each.VAR_KEYWORD]
    for name, kind in (TRACKERS | HOSTS).items():
        if f"{name}_url" in declared:
            continue
        fields = kind.model_fields
        options = {
            f"{name}_url": option(fields["base_url"].description),
            f"{name}_token": option(fields["token"].description, f"TURNOUT_{name.upper()}_TOKEN"),
        }
        place = list(declared).index("model")  # the help lists them with the other sites
        parameters[place:place] = [
            declared["model"].replace(name=key, annotation=Annotated[str | None, each])
            for key, each in options.items()
        ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


@dataclass(frozen=True)
class Sites:
    fields: dict[str, dict[str, object]]  # of each kind's credentials, as far as the flags give them

    @classmethod
    def of(cls, added_options: dict[str, str | None], **fields: dict[str, object]) -> Self:
        for flag, value in added_options.items():
            name, _, part = flag.rpartition("_")
            known = fields.setdefault(name, {})
            if value:
                known["base_url" if part == "url" else part] = value
        return cls(fields)

    @property
    def named(self) -> list[str]:
        """The kinds whose site the flags name. A token says nothing: it can come from the environment."""
        return [name for name, fields in self.fields.items() if fields.keys() & {"base_url", "app_id"}]
