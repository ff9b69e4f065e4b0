"""A repository's REST API, whichever library makes the calls."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from turnout.core.errors import Refused, TooLarge

MAX_ITEMS = 5000

Query = Mapping[str, str | int]
Shape = TypeVar("Shape", bound=BaseModel)


class Missing(Refused):
    """The repository exists, but the requested item in it does not."""


class Denied(Refused):
    """The credentials are valid, but lack a permission."""


class Repository(BaseModel):
    full_name: str  # its present one, if it was renamed
    can_push: bool
    has_issues: bool = True


@dataclass(frozen=True)
class Answer:
    json: Any
    has_more: bool = False
    total: int = 0  # of a list whose pages have no links

    @classmethod
    def of(cls, json: Any, headers: Mapping[str, str]) -> "Answer":
        return cls(json, 'rel="next"' in headers.get("link", ""))


class Api(Protocol):
    title: ClassVar[str]
    full_pages: ClassVar[Query]  # asks for as much at once as the service gives

    async def repository(self, full_name: str) -> Repository: ...

    async def repositories(self) -> list[str]:
        """The full names of the first `MAX_CHOICES` that the credentials can reach."""

    async def request(
        self,
        full_name: str,
        method: str,
        path: str,
        *,
        action: str,
        query: Query | None = None,
        body: Any = None,
    ) -> Answer:
        """`path` is below the repository's. `action` completes "refused to". Raises `Missing` or `Denied`."""


async def first_of(
    api: Api, full_name: str, path: str, *, action: str, query: Query | None = None, under: str = ""
) -> Answer:
    """A list's first `MAX_ITEMS`. Pages are asked for by number: a link could lead to any host.

    `under` names the field that holds the list, where the answer is an object.
    """
    items: list[Any] = []
    asked, page = {**api.full_pages, **(query or {})}, 1
    while True:
        answer = await api.request(full_name, "GET", path, action=action, query=asked)
        if under and isinstance(answer.json, dict) and under in answer.json:
            answer = replace(answer, json=answer.json[under])
        if not isinstance(answer.json, list | None):  # Go writes an empty list as null
            raise _not_the_api(api)
        items += answer.json or []
        has_more = bool(answer.json) and (answer.has_more or len(items) < answer.total)
        if not has_more or len(items) >= MAX_ITEMS:
            return Answer(items, has_more)
        page += 1
        asked = asked | {"page": page}


async def all_of(
    api: Api,
    shape: type[Shape],
    full_name: str,
    path: str,
    *,
    action: str,
    query: Query | None = None,
    under: str = "",
) -> list[Shape]:
    answer = await first_of(api, full_name, path, action=action, query=query, under=under)
    if answer.has_more:
        raise TooLarge(f"Turnout could not {action} in {full_name}: there are over {MAX_ITEMS:,}.")
    return [parsed(api, shape, each) for each in answer.json]


def parsed(api: Api, shape: type[Shape], json: Any) -> Shape:
    try:
        return shape.model_validate(json)
    except ValidationError:  # which quotes the answer
        raise _not_the_api(api) from None


def _not_the_api(api: Api) -> Refused:
    return Refused(f"The answer is not what {api.title}'s API promises. Check the connection's base URL.")
