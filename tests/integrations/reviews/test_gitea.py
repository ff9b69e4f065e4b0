"""Where a real Gitea's reviews and checks can mislead. Turnout's token can write, and no more."""

import asyncio
import re

import httpx2

from cli.demo.pull_page import DEVELOPER, Inline
from cli.runtime.gitea import ADMIN
from tests.deployment import eventually
from tests.integrations.reviews.conftest import BRANCH, FILE, said
from turnout.integrations.gitea.host import DRAFT_PREFIX

WORKFLOW = "on: pull_request\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make test\n"


async def test_a_reply_joins_its_thread_in_the_diff_and_a_person_can_resolve_that(on_gitea, gitea):
    pull, (url, people) = on_gitea, gitea
    await pull.page.review("comments", "", [Inline(FILE, 1, "REMARK1"), Inline(FILE, 3, "REMARK3")])
    one, _ = await pull.remarks("inline")
    await pull.reviews.reply(pull.number, one, said("REMARK2"))

    async with httpx2.AsyncClient(base_url=url, timeout=60, trust_env=False) as browser:
        await browser.post(
            "/user/login", data={"user_name": DEVELOPER, "password": people[DEVELOPER].password}
        )
        diff = (await browser.get(f"/{pull.forge.name}/pulls/{pull.number}/files")).text
        threads = [set(re.findall(r"REMARK\d", each)) for each in diff.split("conversation-holder")[1:]]
        assert threads == [{"REMARK1", "REMARK2"}, {"REMARK3"}]
        form = {
            "origin": "diff",
            "action": "Resolve",
            "comment_id": one.id,
            "_csrf": browser.cookies.get("_csrf"),
        }
        await browser.post(f"/{pull.forge.name}/issues/resolve_conversation", data=form)
    assert await pull.reviews.resolved_threads(pull.number) == {one.thread}

    await pull.page.review("requests_changes", "Again", [Inline(FILE, 1, "Still wrong")])
    assert await pull.reviews.resolved_threads(pull.number) == set()


async def test_a_review_that_is_deleted_while_the_reviews_are_read_is_left_out(on_gitea):
    pull, loop = on_gitea, asyncio.get_running_loop()
    await pull.page.review("comments", "", [Inline(FILE, 1, "Withdrawn")])
    await pull.page.review("comments", "", [Inline(FILE, 3, "Kept")])

    def delete_it_first(request, serve):
        review = re.search(r"/pulls/\d+/reviews/\d+", request.path)[0]
        asyncio.run_coroutine_threadsafe(pull.forge.call("DELETE", review), loop).result()
        return serve()

    pull.forge.server.interfere("GET", r".*/reviews/\d+/comments", delete_it_first, times=1)
    assert [each.body for each in await pull.remarks("inline")] == ["Kept"]


async def test_a_draft_is_never_called_mergeable_and_a_persons_mark_is_known(on_gitea):
    pull = on_gitea
    assert (await pull.page.read()).title == f"{DRAFT_PREFIX}Add notes"
    await pull.reviews.mark_ready(pull.number)

    async def merges_cleanly():
        return (await pull.reviews.status(pull.number)).merges_cleanly

    await eventually(merges_cleanly)
    await pull.forge.call("PATCH", f"/pulls/{pull.number}", title="[wip] Mine")
    status = await pull.reviews.status(pull.number)
    assert (status.draft, status.title, status.merges_cleanly) == (True, "Mine", False)


async def test_a_pending_review_is_not_listed_and_a_deleted_account_has_no_name(on_gitea, gitea):
    pull, admin = on_gitea, gitea[1][ADMIN]
    draft = {
        "event": "PENDING",
        "body": "Draft",
        "comments": [{"path": FILE, "new_position": 1, "body": "Draft"}],
    }
    await pull.forge.call("POST", f"/pulls/{pull.number}/reviews", "bot", **draft)
    leaver = await admin.add_user("leaver")
    await leaver.call("POST", f"/repos/{pull.forge.name}/issues/{pull.number}/comments", body="Gone")
    await leaver.call(
        "POST", f"/repos/{pull.forge.name}/pulls/{pull.number}/reviews", event="COMMENT", body="Gone"
    )
    await admin.call("DELETE", "/admin/users/leaver")
    assert [(each.body, each.author) for each in await pull.remarks()] == [("Gone", None)] * 2


async def test_a_job_of_gitea_actions_is_a_check_with_a_log(on_gitea, gitea):
    pull, (url, people) = on_gitea, gitea
    await pull.forge.call("PATCH", "", ADMIN, has_actions=True)
    pull.head = await pull.forge.push(BRANCH, ".gitea/workflows/ci.yml", WORKFLOW)
    assert list((await eventually(pull.states)).values()) == ["pending"]
    registration = await pull.forge.call("POST", "/actions/runners/registration-token", ADMIN)
    async with httpx2.AsyncClient(
        base_url=f"{url}/api/actions/runner.v1.RunnerService", trust_env=False
    ) as runner:

        async def call(name, /, **body):
            return (await runner.post(name, json=body, timeout=60)).raise_for_status().json()

        me = (await call("Register", name="runner", token=registration["token"], labels=["any"]))["runner"]
        runner.headers.update({"x-runner-uuid": me["uuid"], "x-runner-token": me["token"]})
        task = (await call("FetchTask"))["task"]["id"]
        rows = [{"time": "2026-01-01T00:00:00Z", "content": "FAILED test_notes"}]
        await call("UpdateLog", taskId=task, rows=rows, noMore=True)
        await call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE"})

    [check] = await pull.reviews.checks(pull.head)
    assert (check.state, "/actions/runs/1/" in check.url) == ("failed", True)
    assert "FAILED test_notes" in await pull.reviews.log(check)  # the site's first run: its number is its id
    pull.forge.credentials["token"] = people[ADMIN].token
    assert "FAILED test_notes" in await pull.reviews.log(check)
