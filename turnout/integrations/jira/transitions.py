"""Changing an issue's status, which Jira allows only along its workflow."""

from jira import JIRA, JIRAError

from turnout.core.errors import Refused
from turnout.integrations.jira.models import Json


def move(jira: JIRA, key: str, target: str) -> None:
    # Offers first: if the issue moves between the two reads, the status is the fresher one.
    offered = jira.transitions(key, expand="transitions.fields")
    current = _status(jira, key)
    if is_called(current, target):
        return
    ways = ways_to(offered, target)
    if any(way["to"]["id"] == current["id"] for way in ways):
        return
    refusal = f"{key} is still in {current['name']}, and cannot be moved to {target}"
    if not offered:
        jira.myself()  # an expired token is offered nothing either
        raise Refused(
            f"{refusal}: Jira offers this account no transitions. "
            "It may lack the Transition Issues permission, or the workflow ends here."
        )
    if not ways:
        raise Refused(f"{refusal}: no transition leads there. Jira offers {describe(offered)}.")
    _take(jira, key, min(ways, key=lambda way: len(required_fields(way))), refusal)


def ways_to(offered: list[Json], target: str) -> list[Json]:
    ways = [way for way in offered if is_called(way["to"], target)]
    return ways or [way for way in offered if _same(way["name"], target)]


def describe(offered: list[Json]) -> str:
    return ", ".join(f"{way['name']} (to {way['to']['name']})" for way in offered)


def _take(jira: JIRA, key: str, way: Json, refusal: str) -> None:
    try:
        # The library's transition_issue() sends the id as a number, against Jira's description.
        jira._session.post(jira._get_url(f"issue/{key}/transitions"), json={"transition": {"id": way["id"]}})
    except JIRAError as error:
        if error.status_code != 400:
            raise
        if _status(jira, key)["id"] == way["to"]["id"]:
            return  # an earlier try, or a person, got there first
        # Only Jira knows whether a required field is already filled in, so this is not checked beforehand.
        if required := required_fields(way):
            raise Refused(
                f"{refusal}: the transition {way['name']} requires {', '.join(required)}. Move it by hand."
            ) from None
        raise


def _status(jira: JIRA, key: str) -> Json:
    status: Json = jira.issue(key, fields="status").raw["fields"]["status"]
    return status


def is_called(status: Json, target: str) -> bool:
    return any(_same(status[name], target) for name in ("id", "name", "untranslatedName") if status.get(name))


def _same(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def required_fields(way: Json) -> list[str]:
    fields = (way.get("fields") or {}).values()
    return [field["name"] for field in fields if field["required"] and not field.get("hasDefaultValue")]
