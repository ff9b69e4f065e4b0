import pytest

from cli.standins.jira import JiraStandIn
from cli.standins.server import Reply
from tests.sprint.samples import DB, FRONTEND, SPRINT, plan_of
from turnout.core.errors import Invalid, Refused, TooLarge, Unavailable
from turnout.integrations.jira.client import JiraClient
from turnout.sprint.live import read_query, read_sprint, write_labels
from turnout.sprint.models import Ticket
from turnout.sprint.routing import settle


@pytest.fixture(params=[None, 10], ids=["cloud", "data-center"])
def site(request):
    with JiraStandIn(data_center=request.param) as site:
        site.page_size = 3
        for each in SPRINT:
            site.add_issue(
                each.summary,
                each.description,
                project="P",
                issue_type=each.type,
                labels=each.labels,
                components=each.components,
                sprint='Sprint "12"',
            )
        site.add_issue("In the backlog", project="P")
        yield site


@pytest.fixture
def jira(site):
    return JiraClient(
        base_url=site.url, api_token=site.token, email=site.email, timeout=30, allow_private=True
    )


async def test_a_sprint_is_read_by_name_by_id_or_as_the_open_one(jira):
    assert await read_sprint(jira, 'Sprint "12"') == SPRINT
    assert await read_sprint(jira, "1", project="P") == SPRINT
    assert await read_sprint(jira, project="P") == SPRINT
    assert await read_query(jira, "labels = devops") == [SPRINT[1]]
    assert await read_query(jira, "labels = none") == []


async def test_a_sprint_is_read_whole_or_not_at_all(jira):
    with pytest.raises(TooLarge, match="limit of 3"):
        await read_sprint(jira, "1", limit=3)
    with pytest.raises(Refused, match="does not exist"):
        await read_sprint(jira, "Sprint 99")
    with pytest.raises(Invalid, match="Name a sprint"):
        await read_sprint(jira, " ")


async def test_labels_are_written_once_and_do_not_sway_the_next_run(site, jira):
    plan = settle(plan_of(), "P-4", DB)
    site.refuse("PUT", "/rest/api/2/issue/P-4", Reply(429), times=1)
    with pytest.raises(Unavailable):
        await write_labels(jira, plan)
    report = await write_labels(jira, plan)
    assert (report.changed, report.unchanged, report.skipped) == (["P-4"], ["P-1"], ["P-2", "P-3"])

    await write_labels(jira, settle(plan, "P-4", FRONTEND))
    assert [site.issues[each.id].labels for each in SPRINT] == [
        ["backend", "api", "turnout-backend-coding-agent"],
        ["devops"],
        ["api", "perf"],
        ["api", "ui", "turnout-frontend-coding-agent"],
    ]
    assert plan_of(await read_sprint(jira, "1")).result == plan_of().result


async def test_a_ticket_that_cannot_be_labelled_does_not_stop_the_rest(site, jira):
    site.add_issue("Locked", project="OPS").project.permissions.remove("EDIT_ISSUES")
    ids = ["P-99", "OPS-1", "not a key", site.issues["P-2"].id, "P-1"]
    report = await write_labels(
        jira, plan_of([Ticket(id=each, labels=["db"], type="Schema") for each in ids])
    )
    assert (list(report.failed), report.changed) == (ids[:-1], ["P-1"])
    assert "cannot be set" in report.failed["OPS-1"]

    site.expire_token()
    with pytest.raises(Refused, match="API token"):
        await write_labels(jira, plan_of())
