from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from cli.standins.server import Reply, lose_reply
from tests.openapi_fit import assert_fits
from tests.shared_data import needs_data
from turnout.core.errors import Invalid, Refused, Unavailable
from turnout.core.jql import quote

SEARCH = "/rest/api/2/search(/jql)?"
ISSUE = "/rest/api/2/issue/PILOT-1"
OURS = ["ours-a", "ours-b"]
cloud_only = pytest.mark.parametrize("jira", [None], indirect=True)


@pytest.fixture
def backlog(jira):
    old = jira.add_issue("Old", labels=["api"], components=["Billing"], sprint="Sprint 1")
    old.created = datetime.now(UTC) - timedelta(hours=2)
    jira.sprint("Sprint 1").is_open = False
    jira.add_issue("Story", issue_type="Story", labels=["ui", "api"], sprint='The "big" one')
    jira.add_issue("Bare")
    jira.add_issue("Elsewhere", project="OPS", labels=["ui"])


async def keys(client, jql, limit=100):
    return [issue["key"] for issue in (await client.search(jql, fields=[], limit=limit)).issues]


async def test_the_stand_in_evaluates_its_part_of_jql(client, backlog):
    for jql, expected in {
        "project = pilot ORDER BY key": "PILOT-1 PILOT-2 PILOT-3",
        'project = "PILOT" AND created >= "-15m" order by created asc': "PILOT-2 PILOT-3",
        "project in (PILOT, OPS) AND created < -1h": "PILOT-1",
        'created > "2020/01/31 09:00" AND project != PILOT': "OPS-1",
        "key in (PILOT-3, OPS-1) ORDER BY key DESC": "PILOT-3 OPS-1",
        "(issuetype = Bug AND (labels = api)) AND component = 'billing'": "PILOT-1",
        "labels != api": "OPS-1",
        "sprint = 1": "PILOT-1",
        "sprint in openSprints()": "PILOT-2",
        "sprint = " + quote('The "big" one'): "PILOT-2",
        "labels = " + quote('x" AND labels = "api\\'): "",
    }.items():
        assert await keys(client, jql) == expected.split(), jql


async def test_other_jql_is_refused_with_jiras_reason(client, backlog):
    for jql, reason in {
        "project = PILOT OR project = OPS": "got 'OR'",
        "priority = High": "Field 'priority'",
        "labels ~ api": "got '~'",
        "(project = PILOT": "end of the query",
        'project = "PILOT': "Expecting a name",
        "project = NOPE": "does not exist",
        "created > yesterday": "Date value",
        "project = PILOT ORDER BY rank": "Field 'rank'",
    }.items():
        with pytest.raises(Refused, match=f"HTTP 400.*{reason}"):
            await keys(client, jql)


@pytest.mark.parametrize(("limit", "has_more"), [(3, True), (6, True), (7, False), (50, False)])
async def test_search_crosses_pages_up_to_the_limit(jira, client, limit, has_more):
    jira.page_size = 3
    for number in range(1, 8):
        jira.add_issue(f"Number {number}")

    found = await client.search("project = PILOT ORDER BY key", fields=["summary"], limit=limit)

    assert [issue["fields"] for issue in found.issues] == [{"summary": f"Number {n}"} for n in range(1, 8)][
        :limit
    ]
    assert found.has_more is has_more


async def test_an_issue_pushed_onto_the_next_page_comes_once(jira, client, backlog):
    def add_one_afterwards(request, serve):
        reply = serve()
        jira.add_issue("Newest")
        return reply

    jira.page_size = 2
    jira.interfere("POST", SEARCH, add_one_afterwards, times=1)
    assert await keys(client, "project = PILOT ORDER BY key DESC") == ["PILOT-3", "PILOT-2", "PILOT-1"]


@cloud_only
async def test_an_empty_page_is_not_the_end_but_endless_ones_are(jira, client, backlog):
    empty = Reply(json={"issues": [], "isLast": False, "nextPageToken": "after-0"})
    jira.refuse("POST", SEARCH, empty, times=1)
    assert await keys(client, "project = OPS") == ["OPS-1"]
    jira.refuse("POST", SEARCH, empty)
    with pytest.raises(Unavailable, match="nothing new"):
        await keys(client, "project = OPS")


async def test_an_expired_token_is_not_an_empty_result(jira, client, backlog):
    jira.expire_token()
    with pytest.raises(Refused, match="API token"):
        await keys(client, "project = PILOT")


@cloud_only
def test_cloud_has_its_awkward_habits(jira, backlog):
    with httpx2.Client(base_url=jira.url + "/rest/api/2", auth=(jira.email, jira.token)) as http:
        assert http.get("/search", params={"jql": "project = OPS"}).status_code == 410
        assert http.get("/search/jql", params={"jql": "order by key"}).status_code == 400
        assert http.get("/search/jql", params={"jql": "project = OPS"}).json()["issues"] == [{"id": "10004"}]


async def test_an_issue_is_checked_against_a_filter(jira, client, backlog):
    assert await client.matches(await client.issue("PILOT-1"), "labels = api ORDER BY created DESC")
    assert await client.matches(await client.issue("PILOT-2"), "issuetype = Story")
    assert await client.matches(await client.issue("PILOT-3"), " order by key")
    assert not await client.matches(await client.issue("PILOT-3"), "labels = api")
    assert not await client.matches(await client.issue("PILOT-1"), 'component = "order by"')
    with pytest.raises(Invalid, match="never opened"):
        await client.matches(await client.issue("PILOT-3"), "labels = api) OR (labels = ui")


async def test_a_label_replaces_ours_and_touches_no_other(jira, client):
    issue = jira.add_issue("Total", labels=["api", "ours-a", "ours-too"])

    def label_meanwhile(request, serve):
        issue.labels.append("urgent")
        return serve()

    jira.interfere("PUT", ISSUE, label_meanwhile)
    assert await client.set_label(issue.key, "ours-b", replacing=OURS)
    assert not await client.set_label(issue.key, "ours-b", replacing=OURS)
    assert issue.labels == ["api", "ours-too", "urgent", "ours-b"]


async def test_a_label_whose_reply_was_lost_is_not_written_again(jira, client, issue):
    jira.interfere("PUT", ISSUE, lose_reply)
    with pytest.raises(Unavailable):
        await client.set_label(issue.key, "ours-a", replacing=OURS)
    assert not await client.set_label(issue.key, "ours-a", replacing=OURS)
    assert issue.labels == ["ours-a"]


@needs_data
@cloud_only
async def test_the_traffic_fits_atlassians_description(jira, client, backlog):
    jira.page_size = 2
    await client.search("project = PILOT", fields=["labels"], limit=9)
    await client.matches(await client.issue("PILOT-1"), "labels = api")
    await client.set_label("PILOT-1", "ours-a", replacing=["api"])
    assert_fits("jira-cloud.json", jira.exchanges, path=lambda path: path.replace("/api/2/", "/api/3/"))
