"""Where GitHub's reviews and checks can mislead."""

import tracemalloc

import pytest

from cli.demo.pull_page import DEVELOPER, Inline
from cli.standins.github import rate_limited
from cli.standins.github_answers import error
from cli.standins.server import Reply, StandIn, lose_reply
from tests.integrations.reviews.conftest import BRANCH, FILE, said
from tests.openapi_fit import assert_fits
from tests.shared_data import needs_data
from turnout.core.errors import Refused, Unavailable
from turnout.core.outside.http import MAX_REPLY_MB, Http
from turnout.integrations.forge.logs import EARLIER_BYTES, END_BYTES, fetch_log


@pytest.fixture
def pull(on_github):
    return on_github


@pytest.fixture
def github(pull):
    return pull.forge.server


@pytest.fixture
def site(pull, github):
    return github.repository(pull.forge.name)


@pytest.fixture
def record(site):
    return site.pulls.all[0]


async def test_bots_and_deleted_accounts_cannot_write_and_triage_is_not_writing(pull, site, record):
    site.issues.roles |= {"keeper": "maintain", "sorter": "triage", "linter[bot]": "write"}
    for login in ("keeper", "sorter", "linter[bot]"):
        await pull.page.comment("Words", by=login)
    authors = [each.author for each in await pull.remarks()]
    assert [(each.is_bot, await pull.reviews.can_write(each)) for each in authors] == [
        (False, True),
        (False, False),
        (True, False),
    ]

    site.issues.comment(site.issues.get(pull.number), "Gone", author=None)
    site.reviews.add(record, "CHANGES_REQUESTED", "Gone", [(FILE, 1, "Gone")], by=None)
    gone = [each for each in await pull.remarks() if each.body == "Gone"]
    assert ([each.author for each in gone], len({each.key for each in gone})) == ([None] * 3, 3)


async def test_a_dismissed_review_has_no_verdict(pull, record):
    await pull.page.review("requests_changes", "No")
    record.reviews[0].state = "DISMISSED"
    assert [(each.body, each.verdict) for each in await pull.remarks()] == [("No", None)]


async def test_a_comment_on_a_file_or_on_changed_code_has_no_line(pull, site, record):
    site.reviews.add(
        record, "COMMENTED", "", [(FILE, None, "All"), (FILE, 1, "A"), (FILE, 3, "C")], by=DEVELOPER
    )
    await pull.forge.push(BRANCH, FILE, "one\ntwo\n3\n")
    await pull.reviews.status(pull.number)
    inline = await pull.remarks("inline")
    assert ([each.line for each in inline], inline[2].hunk[-5:]) == ([None, 1, None], "three")


async def test_the_answer_to_a_reply_goes_to_its_threads_first_comment(pull, site, record):
    await pull.page.review("comments", "", [Inline(FILE, 1, "Why?")])
    site.reviews.reply(record, record.inline[0], "And why not?", by=DEVELOPER)
    first, second = await pull.remarks("inline")
    await pull.reviews.reply(pull.number, second, said("Because"))
    assert [each.thread for each in await pull.remarks("inline")] == [first.id] * 3


async def test_our_users_pending_review_is_not_listed_and_sends_replies_to_the_conversation(
    pull, github, site, record
):
    await pull.page.review("comments", "", [Inline(FILE, 1, "Why?")])
    site.reviews.add(record, "PENDING", "Draft", [(FILE, 2, "Draft")], by=github.login)
    _, remark = await pull.remarks()

    await pull.reviews.reply(pull.number, remark, said("Because"))
    assert 422 in [reply.status for _, reply in github.exchanges]
    [answer] = await pull.remarks("comment")
    assert all(part in answer.body for part in (remark.url, "Because", "turnout-ab12"))


async def test_a_reply_whose_answer_is_lost_is_not_also_made_in_the_conversation(pull, github):
    await pull.page.review("comments", "", [Inline(FILE, 1, "Why?")])
    github.interfere("POST", ".*/replies", lose_reply)
    with pytest.raises(Unavailable):
        await pull.reviews.reply(pull.number, (await pull.remarks("inline"))[0], said("Because"))
    assert [each.kind for each in await pull.remarks() if "Because" in each.body] == ["inline"]


async def test_resolved_threads_are_found_on_every_page(pull, record):
    await pull.page.review("comments", "", [Inline(FILE, 1, "Why?")] * 102)
    record.inline[0].is_resolved = record.inline[101].is_resolved = True
    inline = await pull.remarks("inline")
    assert await pull.reviews.resolved_threads(pull.number) == {inline[0].thread, inline[101].thread}


@pytest.mark.parametrize(
    "reply",
    [
        Reply(json={"data": None, "errors": [{"type": "FORBIDDEN", "message": "Not accessible"}]}),
        error(403, "Not accessible"),
        error(404, "Not Found"),
    ],
)
async def test_a_refusal_by_graphql_hides_no_thread_and_leaves_no_draft_unnoticed(pull, github, reply):
    github.refuse("POST", "/graphql", reply)
    assert await pull.reviews.resolved_threads(pull.number) == set()
    with pytest.raises(Refused, match="mark pull request 1 as ready"):
        await pull.reviews.mark_ready(pull.number)


async def test_rate_limits_are_not_taken_for_refusals(pull, github):
    github.refuse("POST", "/graphql", Reply(json={"errors": [{"type": "RATE_LIMITED", "message": "Spent"}]}))
    github.refuse("GET", ".*/check-runs", rate_limited(60))
    github.refuse("POST", ".*/requested_reviewers", rate_limited(60, secondary=True))
    for call in (
        lambda: pull.reviews.resolved_threads(pull.number),
        lambda: pull.reviews.checks(pull.head),
        lambda: pull.reviews.request_review(pull.number, [DEVELOPER]),
    ):
        with pytest.raises(Unavailable, match="rate limit"):
            await call()


@pytest.mark.parametrize("how", ["token", "fine-grained token", "app", "app without checks", "enterprise"])
async def test_checks_and_logs_are_the_same_with_any_credentials(pull, github, site, how):
    if how.startswith("app"):
        pull.as_app()
    if how == "enterprise":
        pull.forge.credentials["base_url"] += "/api/v3"
    if how in ("fine-grained token", "app without checks"):
        github.token_lacks.add("checks")
        del github.app_permissions["checks"]
    states = {None: "pending", "cancelled": "pending", "action_required": "pending"}
    states |= {"skipped": "passed", "neutral": "passed", "timed_out": "failed", "failure": "failed"}
    for conclusion in states:
        site.checks.add_job(pull.head, str(conclusion), "success")  # before it was run again
        site.checks.add_job(pull.head, str(conclusion), conclusion, "Run the tests", "\ufeffE één\n")
    site.checks.add_job(pull.head, "failure", "success", workflow="Another")
    site.checks.add_status(pull.head, "build", "error")

    assert await pull.states() == {str(name): state for name, state in states.items()} | {"build": "failed"}
    [failure] = [each for each in await pull.reviews.checks(pull.head) if each.name == "failure"]
    assert "Run the tests" in failure.description
    assert await pull.reviews.log(failure) == "E één\n"
    await pull.reviews.comment(pull.number, said("Mended"))
    await pull.reviews.mark_ready(pull.number)
    seen = await pull.page.read()
    assert (seen.comments[0].author, seen.draft) == (await pull.reviews.own_login(), False)


@pytest.mark.parametrize("status", [403, 404])
async def test_without_the_optional_routes_there_is_nothing_to_say(pull, github, status):
    await pull.page.set_check("tests", "failed", log="Failed")
    await pull.page.set_check("lint", "passed")
    [tests] = [each for each in await pull.reviews.checks(pull.head) if each.log_id]
    github.refuse("GET", "/logs/.*", Reply(status))
    assert await pull.reviews.log(tests) == ""
    github.refuse("GET", ".*/(actions/.*|check-runs)", error(status, "No"))
    assert (await pull.reviews.log(tests), await pull.states()) == ("", {"lint": "passed"})


async def test_a_huge_log_gives_its_end_and_its_failures_in_bounded_memory():
    noise, blocks = b"ok\n" * 20_000, 2 * MAX_REPLY_MB * 1_000_000 // 60_000
    chunks = [noise, b"FAILED test_early\n", *[noise] * blocks, b"\xff The end\n"]
    with StandIn() as store:
        store.route("GET", "/log", lambda request: Reply(chunks=chunks))
        tracemalloc.start()
        try:
            log = await fetch_log(Http("GitHub", 120, True), f"{store.url}/log")
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert (log[:18], log[-8:]) == ("FAILED test_early\n", "The end\n")
    assert len(log) < END_BYTES + EARLIER_BYTES
    assert peak < len(noise) * blocks / 2


async def test_a_log_is_not_fetched_from_a_private_address_and_no_redirect_gets_the_token():
    with StandIn() as store:
        store.route("GET", "/first", lambda request: Reply(302, headers={"Location": "/log"}))
        store.route("GET", "/log", lambda request: Reply(chunks=[b"Text"]))
        url, headers = f"{store.url}/first", {"Authorization": "token s3cret"}
        assert (await fetch_log(Http("GitHub", 30, False), url), store.exchanges) == ("", [])
        assert await fetch_log(Http("GitHub", 30, True), url, headers) == "Text"
    assert ["Authorization" in request.headers for request, _ in store.exchanges] == [True, False]


async def use_every_route(pull, github):
    pull.forge.issues.teams.add("core")
    await pull.page.review("requests_changes", "No", [Inline(FILE, 1, "Why?")])
    await pull.page.set_check("tests", "failed", "Run the tests", log="Failed")
    await pull.page.set_check("lint", "pending")
    [remark] = await pull.remarks("inline")
    await pull.reviews.can_write(remark.author)
    await pull.reviews.reply(pull.number, remark, said("Because"))
    await pull.reviews.comment(pull.number, said("Done"))
    await pull.reviews.describe(pull.number, title="New", body="New")
    await pull.reviews.request_review(pull.number, [DEVELOPER, "acme/core"])
    await pull.remarks()
    await pull.reviews.log((await pull.reviews.checks(pull.head))[-1])
    github.token_lacks.add("checks")
    await pull.reviews.checks(pull.head)
    await pull.page.merge()
    await pull.reviews.status(pull.number)


@needs_data
async def test_requests_and_replies_fit_githubs_description(pull, github):
    await use_every_route(pull, github)
    # The trimmed description lacks these operations.
    lacking = "/(commits|actions|logs|collaborators)/|/replies|/requested_reviewers|^GET .*/issues/"
    allow = [f"({lacking}).*: no such operation", "undocumented status 304"]
    assert_fits("github.json", github.exchanges, allow=allow)
