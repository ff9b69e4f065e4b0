import asyncio
import gzip
import itertools

import pytest

from cli.standins.jira import Comment
from cli.standins.server import Reply, lose_reply
from tests.openapi_fit import assert_fits
from tests.shared_data import needs_data
from turnout.core.errors import Invalid, NotFound, Refused, TooLarge, Unavailable
from turnout.core.roles.comment import Comment as Said
from turnout.core.roles.comment import Paragraph

PULL = "https://github.example/acme/shop/pull/7"
FILE = ".*/attachment/.*"
cloud_only = pytest.mark.parametrize("jira", [None], indirect=True)


async def test_reads_an_issue(jira, client):
    jira.project("HELP").service_desk = True
    made = jira.add_issue(
        "Größe", "h3. Steps", project="HELP", components=["Cart"], attachments={"a.txt": b"hi"}
    )

    issue = await client.issue("help-1")

    assert issue.model_dump(exclude={"reporter", "creator", "attachments"}) == {
        "id": made.id,
        "key": "HELP-1",
        "summary": "Größe",
        "description": "h3. Steps",
        "types": ["Bug"],
        "url": f"{jira.url}/browse/HELP-1",
        "project_key": "HELP",
        "components": ["Cart"],
        "is_closed": False,
        "service_desk": True,
    }
    assert issue.reporter.name == "Reporter"
    assert [(a.filename, a.media_type, a.size) for a in issue.attachments] == [("a.txt", "text/plain", 2)]


async def test_reads_an_issue_with_next_to_no_fields(jira, client):
    fields = {"summary": "Bare", "issuetype": None, "labels": None, "reporter": {"displayName": "Anonymous"}}
    jira.refuse("GET", ".*/issue/.*", Reply(json={"id": 5, "key": "OLD-1", "fields": fields}))

    issue = await client.issue("OLD-1")

    assert (issue.id, issue.project_key, issue.description, issue.components) == ("5", "OLD", "", [])
    assert (issue.types, issue.reporter, issue.service_desk) == (None, None, False)


async def test_a_moved_issue_has_its_new_key(client, issue):
    issue.former_keys.append("OLD-9")
    assert (await client.issue("OLD-9")).key == "PILOT-1"


async def test_a_missing_issue_may_only_be_hidden(client):
    with pytest.raises(NotFound, match=r"PILOT-9.*hidden"):
        await client.issue("PILOT-9")


@pytest.mark.parametrize(
    "key", ["", "..", "../myself", "A-1/comment", "A-1?x=1", "A-1#", "A-1\n", "%2e", "A-\u0661"]
)
@cloud_only
async def test_a_key_cannot_alter_the_url(jira, client, key):
    for call in (
        client.project(key),
        client.issue(key),
        client.comments(key),
        client.add_comment(key, Said([], "Hello"), internal=False),
        client.link(key, url=PULL, title="Fix"),
        client.move_to(key, "Done"),
    ):
        with pytest.raises(Invalid, match="not a Jira"):
            await call
    assert jira.exchanges == []


async def test_reads_a_project_and_names_missing_permissions(jira, client):
    project = await client.project("pilot")
    assert (project.key, project.name, project.issue_types) == ("PILOT", "Pilot", ["Bug", "Task", "Story"])

    jira.project().permissions -= {"LINK_ISSUES", "ADD_COMMENTS"}
    with pytest.raises(Refused, match=r"in PILOT: Add Comments, Link Issues\."):
        await client.project("PILOT")
    with pytest.raises(NotFound, match="OTHER"):
        await client.project("OTHER")


async def test_reads_every_page_of_comments(jira, client):
    jira.page_size = 50
    bodies = [f"Comment {n}" for n in range(120)]
    issue = jira.add_issue("Busy", comments=bodies)

    assert [comment.body for comment in await client.comments(issue.key)] == bodies


async def test_tells_whose_comments_are_whose_and_which_are_internal(jira, client):
    issue = jira.add_issue("Mixed", comments=["Open", Comment("Staff", restricted_to="Developers")])
    await client.add_comment(issue.key, Said([], "Ours, hidden"), internal=True)
    await client.add_comment(issue.key, Said([], "Ours"), internal=False)

    me = await client.myself()
    seen = [(each.author.id == me.id, each.internal) for each in await client.comments(issue.key)]

    assert seen == [(False, False), (False, True), (True, True), (True, False)]


async def test_a_long_comment_is_cut_and_keeps_its_marker(client, issue):
    await client.add_comment(issue.key, Said([Paragraph("😀" * 20_000)], "turnout-plan-1"), internal=False)
    assert issue.comments[0].body.endswith("for Jira.)\n\n_turnout-plan-1_")


async def test_refused_comments_give_jiras_reason(jira, client, issue):
    jira.comment_limit = 0
    with pytest.raises(Refused, match="limit of comments"):
        await client.add_comment(issue.key, Said([], "Hello"), internal=False)


async def test_a_comment_whose_reply_is_lost_is_sent_once(jira, client, issue):
    jira.interfere("POST", ".*/comment", lose_reply)
    with pytest.raises(Unavailable, match="connection"):
        await client.add_comment(issue.key, Said([], "Hello"), internal=False)
    assert len(issue.comments) == 1


async def test_linking_a_url_again_updates_the_link(client, issue):
    await asyncio.gather(*(client.link(issue.key, url=PULL, title="Draft") for _ in range(8)))
    await client.link(issue.key, url=PULL, title="x" * 300)
    await client.link(issue.key, url=PULL + "1", title="Another")

    assert [(link.url, link.title) for link in issue.links] == [(PULL, "x" * 255), (PULL + "1", "Another")]


@pytest.fixture
async def attachment(client, issue):
    return (await client.issue(issue.key)).attachments[0]


async def test_downloads_up_to_the_cap(client, attachment):
    assert (await client.download(attachment, max_bytes=9)).content == b"Traceback"
    with pytest.raises(TooLarge, match=r"app log\.txt.* 8 bytes"):
        await client.download(attachment, max_bytes=8)


async def test_downloads_from_the_base_url_whatever_jira_calls_itself(jira, client, attachment, elsewhere):
    attachment.url = attachment.url.replace(jira.url, elsewhere.url + "/jira")
    assert (await client.download(attachment, max_bytes=99)).content == b"Traceback"


async def test_stops_reading_a_file_that_is_larger_than_it_claims(jira, client, attachment):
    for reply in (
        Reply(chunks=itertools.repeat(b"x" * 4096)),
        Reply(headers={"Content-Encoding": "gzip"}, chunks=[gzip.compress(b"x" * 1_000_000)]),
    ):
        jira.refuse("GET", FILE, reply, times=1)
        with pytest.raises(TooLarge):
            await client.download(attachment, max_bytes=100_000)


async def test_a_sign_in_page_is_not_taken_for_the_file(jira, client, attachment):
    jira.refuse("GET", FILE, Reply(302, headers={"Location": "/login.jsp"}))
    jira.refuse("GET", "/login.jsp", Reply(headers={"Content-Type": "text/html"}, chunks=[b"<html>"]))
    with pytest.raises(Refused, match="sign-in page"):
        await client.download(attachment, max_bytes=99)


@needs_data
@cloud_only
async def test_the_traffic_fits_atlassians_description(jira, client, issue, attachment):
    issue.comments.append(Comment("Staff", restricted_to="Developers"))
    jira.project().transitions[-1].required_fields = ("Resolution",)
    await client.myself()
    await client.project("PILOT")
    await client.download(attachment, max_bytes=99)
    await client.add_comment(issue.key, Said([], "Plan"), internal=True)
    await client.comments(issue.key)
    await client.link(issue.key, url=PULL, title="Fix")
    await client.link(issue.key, url=PULL, title="Fix")
    await client.move_to(issue.key, "In Review")
    await client.ensure_webhook(url=jira.url + "/hook", secret="s3cret")
    with pytest.raises(Refused):
        await client.move_to(issue.key, "Done")
    with pytest.raises(NotFound):
        await client.issue("PILOT-9")

    undescribed = ("/rest/api/2/project/", "/rest/webhooks/", "/media/")
    assert_fits(
        "jira-cloud.json",
        jira.exchanges,
        path=lambda path: None if path.startswith(undescribed) else path.replace("/api/2/", "/api/3/"),
    )
