"""What following a pull request relies on, on the GitHub stand-in and on a real Gitea.

`make live` runs these in a user's own repository, so they name no login and no branch.
"""

import pytest

from cli.demo.pull_page import DEVELOPER, Inline
from tests.deployment import eventually
from tests.forges import BOT, STRANGER
from tests.integrations.reviews.conftest import FILE, said
from turnout.core.errors import Refused

NOBODY, NO_NUMBER = "no-such-person-4f7c", 999_999_999


async def test_remarks_of_each_kind_are_read_with_their_authors_and_answered(pull):
    bot, developer, stranger = map(pull.forge.login, (BOT, DEVELOPER, STRANGER))
    first = await pull.page.comment("A question", by=STRANGER)
    await pull.page.edit_comment(first, "Waarom één?", by=STRANGER)
    await pull.page.review(
        "requests_changes", "Not yet", [Inline(FILE, 2, "Why two?"), Inline(FILE, 3, "Cut")]
    )

    [comment], [review], [two, three] = [await pull.remarks(kind) for kind in ("comment", "review", "inline")]
    assert (comment.body, comment.author.login, comment.id) == ("Waarom één?", stranger, str(first))
    assert (review.body, review.verdict, review.author.login) == ("Not yet", "requests_changes", developer)
    assert (two.body, two.path, two.line, three.line) == ("Why two?", FILE, 2, 3)
    assert two.hunk.endswith("two")
    assert two.thread != three.thread
    assert [await pull.reviews.can_write(each.author) for each in (comment, review)] == [False, True]

    await pull.forge.push(pull.branch, FILE, "short\n")  # the lines are gone by the time of the answer
    await pull.reviews.reply(pull.number, three, said("It is cut"))
    await pull.reviews.comment(pull.number, said("Long " * 30_000))

    assert await pull.reviews.own_login() == bot
    remarks = await pull.remarks()
    assert len({each.key for each in remarks}) == len(remarks)
    reply, long = [each for each in remarks if each.author.login == bot and "turnout-ab12" in each.body]
    assert (reply.kind, reply.thread, long.kind) == ("inline", three.thread, "comment")
    seen = await pull.page.read()
    assert [(each.author, each.line) for each in seen.inline] == [(developer, 2), (developer, 3), (bot, 3)]
    assert "It is cut" in seen.inline[-1].body
    assert [each.author for each in seen.comments] == [stranger, bot]
    assert await pull.reviews.resolved_threads(pull.number) == set()


async def test_a_verdict_stands_until_its_author_gives_the_opposite_one(pull):
    async def verdicts():
        return [each.verdict for each in await pull.remarks("review")]

    for verdict in ("requests_changes", "comments", "requests_changes"):
        await pull.page.review(verdict, "Words")
    await pull.page.review("approves", by=STRANGER)
    await pull.reviews.request_review(pull.number, [pull.forge.login(DEVELOPER)])
    assert await verdicts() == ["requests_changes", None, "requests_changes", "approves"]

    await pull.page.review("approves")
    assert await verdicts() == [None, None, None, "approves", "approves"]


async def test_the_latest_check_of_each_name_counts_and_lists_longer_than_a_page_are_read_whole(pull):
    assert await pull.reviews.checks(pull.head) == []
    await pull.page.set_check("tests", "pending")
    await pull.page.set_check("lint", "failed", "Line too long")
    assert await pull.states() == {"tests": "pending", "lint": "failed"}
    [lint] = [each for each in await pull.reviews.checks(pull.head) if each.name == "lint"]
    assert (lint.description, await pull.reviews.log(lint)) == ("Line too long", "")

    await pull.page.set_check("tests", "passed")
    page, many = pull.page, range(101 if pull.forge.kind == "github" else 51)
    for n in many:
        await page.set_check(f"shard {n}", "passed", commit=pull.head)
        await page.review("comments", f"Review {n}")
    assert await pull.states() == {"tests": "passed", "lint": "failed"} | {
        f"shard {n}": "passed" for n in many
    }
    assert [each.body for each in await pull.remarks()] == [f"Review {n}" for n in many]


async def test_a_draft_is_described_made_ready_and_merged_which_closes_its_issue(pull):
    issue = await pull.forge.file()
    await pull.reviews.describe(pull.number, title="Better", body=f"Fixes #{issue}\n{'Long ' * 30_000}\nEnd")
    status = await pull.reviews.status(pull.number)
    assert (status.state, status.draft, status.title, status.body[-3:]) == ("open", True, "Better", "End")
    assert (status.head_commit, status.base_branch, status.merged_at) == (pull.head, pull.forge.base, None)

    for _ in range(2):
        await pull.reviews.mark_ready(pull.number)
    await pull.reviews.describe(pull.number, title="Best", body=status.body)
    seen = await pull.page.read()
    assert (seen.draft, seen.title) == (False, "Best")

    await pull.page.merge()
    status = await pull.reviews.status(pull.number)
    assert (status.state, status.merged_at is not None) == ("merged", True)

    async def is_closed():
        return (await pull.tracker.issue(pull.forge.key(issue))).is_closed

    if pull.forge.base == pull.forge.default_branch:  # which `make live` leaves alone
        await eventually(is_closed)


async def test_a_conflict_and_a_closing_show(pull):
    async def merges_cleanly():
        return (await pull.reviews.status(pull.number)).merges_cleanly

    async def conflicts():
        return not await merges_cleanly()

    await pull.reviews.mark_ready(pull.number)
    await eventually(merges_cleanly)
    await pull.forge.push(pull.forge.base, FILE, "other\n")
    await eventually(conflicts)

    await pull.page.close()
    assert (await pull.reviews.status(pull.number)).state == (await pull.page.read()).state == "closed"
    with pytest.raises(Refused, match=f"read pull request {NO_NUMBER}"):
        await pull.reviews.status(NO_NUMBER)


async def test_all_who_can_be_asked_for_a_review_are_asked(pull):
    bot, developer = map(pull.forge.login, (BOT, DEVELOPER))
    with pytest.raises(Refused, match=f"ask {NOBODY} for.*ask acme/no-team for.*ask {bot} for") as refusal:
        await pull.reviews.request_review(pull.number, [NOBODY, f"@{developer}", "acme/no-team", bot])
    assert f"@{developer} for" not in str(refusal.value)
    await pull.reviews.request_review(pull.number, [developer])
    assert (await pull.page.read()).requested_reviewers == [developer]

    await pull.page.review("requests_changes", "No")
    assert (await pull.page.read()).requested_reviewers == []
    await pull.reviews.request_review(pull.number, [developer])
    assert (await pull.page.read()).requested_reviewers == [developer]
