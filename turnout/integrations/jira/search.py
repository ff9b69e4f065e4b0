"""JQL search. Cloud pages `/search/jql` by token; Data Center pages `/search` by offset."""

from collections.abc import Iterator, Sequence

from jira import JIRA

from turnout.core.errors import Unavailable
from turnout.integrations.jira.models import Json
from turnout.sprint.live import Matches

_PAGE_SIZE = 100
_MOST_IDLE_PAGES = 20  # Cloud may send a page with nothing on it, and more after that


def find(jira: JIRA, jql: str, fields: Sequence[str], limit: int, fresh: Sequence[int] = ()) -> Matches:
    """Cloud's index lags behind writes, except for the issue ids in `fresh`."""
    # Cloud sends nothing but ids unless a field is named.
    query = {"jql": jql, "fields": ["key", *fields], "maxResults": min(limit + 1, _PAGE_SIZE)}
    if jira.server_info().get("deploymentType") == "Cloud":
        pages = _cloud_pages(jira, query | ({"reconcileIssues": list(fresh)} if fresh else {}))
    else:
        pages = _data_center_pages(jira, query)

    issues: dict[str, Json] = {}  # by id, since an issue made meanwhile pushes another onto a second page
    idle_pages = 0
    for page in pages:
        known = len(issues)
        issues.update((issue["id"], issue) for issue in page)
        if len(issues) > limit:
            break
        idle_pages = idle_pages + 1 if len(issues) == known else 0
        if idle_pages > _MOST_IDLE_PAGES:
            raise Unavailable("Jira keeps sending search pages with nothing new on them.")
    return Matches(issues=list(issues.values())[:limit], has_more=len(issues) > limit)


def _cloud_pages(jira: JIRA, query: Json) -> Iterator[list[Json]]:
    while True:
        page = jira._session.post(jira._get_url("search/jql"), json=query).json()
        yield page["issues"]
        if page.get("isLast") or not page.get("nextPageToken"):
            return
        query = query | {"nextPageToken": page["nextPageToken"]}


def _data_center_pages(jira: JIRA, query: Json) -> Iterator[list[Json]]:
    start = 0
    while True:
        page = jira._session.post(jira._get_url("search"), json=query | {"startAt": start}).json()
        yield page["issues"]
        start += len(page["issues"])
        if not page["issues"] or start >= page["total"]:
            return
