"""A site's projects, and a project's types and statuses, for set-up to offer and to check."""

from jira import JIRA

from turnout.core.errors import Refused
from turnout.core.jql import quote
from turnout.core.roles.feed import MAX_CHOICES
from turnout.core.roles.tracker import takes_type
from turnout.integrations.jira import search
from turnout.integrations.jira.models import Json
from turnout.integrations.jira.transitions import describe, is_called, required_fields, ways_to

_NEWEST = 50  # tickets among which to look for one to try


def listed(jira: JIRA) -> dict[str, str]:
    """Each name by its key."""
    if jira.server_info().get("deploymentType") != "Cloud":
        return {each["key"]: each["name"] for each in jira._get_json("project")[:MAX_CHOICES]}
    projects: list[Json] = []
    while len(projects) < MAX_CHOICES:
        page = jira._get_json("project/search", {"startAt": len(projects), "maxResults": 100})
        projects += page["values"]
        if page.get("isLast", True) or not page["values"]:
            break
    return {each["key"]: each["name"] for each in projects}


def statuses_by_type(jira: JIRA, key: str) -> dict[str, list[Json]]:
    return {each["name"]: each["statuses"] for each in jira._get_json(f"project/{key}/statuses")}


def check_status(jira: JIRA, key: str, target: str, issue_types: list[str], *, after: str | None) -> str:
    """Only an administrator may read a workflow, so this checks the transitions of a ticket.

    As in a run, `target` may name a transition, which only a ticket that is offered it can confirm.
    """
    by_type = statuses_by_type(jira, key)
    taken = {name: has for name, has in by_type.items() if takes_type(issue_types, [name])} or by_type
    lacking = [name for name, has in taken.items() if not any(is_called(each, target) for each in has)]
    sample = "new ticket" if after is None else "ticket in review"
    if ticket := _ticket_to_try(jira, key, list(taken), target, after):
        offered = jira.transitions(ticket["key"], expand="transitions.fields")
        ways = ways_to(offered, target)
        if ways and not (lacking and is_called(ways[0]["to"], target)):
            if required := min(map(required_fields, ways), key=len):
                return f"Warning: a ticket moves to {target} only if it has {', '.join(required)} filled in"
            return f"A {sample} can be moved to {target}"
        if not lacking:
            raise Refused(
                f"There is no direct way from {ticket['fields']['status']['name']} to {target}: "
                f"{ticket['key']} is offered {describe(offered) or 'no transition'}. "
                "Add a transition in Jira, or choose another status, or none."
            )
    if not lacking:
        return f"{key} has the status {target}, but no {sample} on which to try the way there"
    has = ", ".join(dict.fromkeys(each["name"] for each in taken[lacking[0]]))
    missing = f"A {lacking[0]} in {key} has no status {target}. Its statuses are: {has}."
    if ticket:
        raise Refused(missing)
    untried = f"{missing} If it names a transition, there is no {sample} on which to try it"
    if after is None:  # a wrong review status fails every run, once it is paid for
        raise Refused(f"{untried}: file one, or give the status that it leads to.")
    return f"Warning: {untried}"


def _ticket_to_try(
    jira: JIRA, key: str, issue_types: list[str], target: str, after: str | None
) -> Json | None:
    jql = f"project = {quote(key)} ORDER BY created DESC"
    for ticket in search.find(jira, jql, ["status", "issuetype"], _NEWEST).issues:
        status = ticket["fields"]["status"]
        is_new = status.get("statusCategory", {}).get("key", "new") == "new"
        fits = is_new if after is None else is_called(status, after)
        if fits and ticket["fields"]["issuetype"]["name"] in issue_types and not is_called(status, target):
            return ticket
    return None
