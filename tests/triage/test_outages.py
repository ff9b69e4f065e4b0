import asyncio
import signal
import threading

from cli.demo.script import FIX, PLAN, SUBMIT, TEST
from cli.demo.world import stand_ins, subscribe_triage
from tests.commands import dev_stack, running, variables_of
from tests.deployment import deployed, eventually, own_comments
from tests.sandboxes import slow
from tests.triage.checks import assert_fixed_once, calls, hold


async def test_one_ticket_delivered_ten_times_at_once_is_triaged_once(team):
    composio, issue = team.deployment.composio, team.world.report_bug()
    secrets = {"api_key": composio.api_key, "webhook_secret": composio.secret}
    relay = await team.post("/api/connections", kind="composio", user_id=composio.user_id, **secrets)
    trigger = await subscribe_triage(team.api, relay["id"])

    async def relayed(version):
        fields = {"issue_id": issue.id, "issue_key": issue.key, "summary": issue.summary, "description": ""}
        body, headers = composio.delivery(trigger["trigger_id"], version=version, **fields)
        return await team.api.post("/api/composio/webhook", content=body, headers=headers)

    deliveries = [*(team.deliver(issue) for _ in range(5)), *map(relayed, ["V1", "V2", "V3", "V3", "V3"])]
    receipts = [response.json() for response in await asyncio.gather(*deliveries)]

    assert sorted(receipt["duplicate"] for receipt in receipts) == [False] + [True] * 9
    (event,) = await team.items("/api/events")
    run = await team.ended((await team.request(event["id"]))["run_id"])
    assert_fixed_once(team, issue, run)
    assert len(await team.items("/api/runs")) == 1
    await team.api.delete(f"/api/triggers/{trigger['id']}")


async def test_webhooks_are_kept_while_temporal_and_redis_are_down(postgres_url, tmp_path):
    async with deployed(tmp_path, postgres_url) as deployment, deployment.team(tmp_path) as team:
        await deployment.temporal.stop()
        await deployment.redis.stop()
        issue = team.world.report_bug()
        receipt = await team.deliver(issue)
        refused = await team.api.post("/api/requests", json={"content": "Hello"})

        assert (receipt.status_code, receipt.json()["status"], refused.status_code) == (200, "pending", 503)
        assert (await team.api.get("/readyz")).status_code == 200

        await deployment.temporal.start()
        request = await team.request(receipt.json()["request_id"])
        assert_fixed_once(team, issue, await team.ended(request["run_id"]))
        assert len(await team.items("/api/requests")) == 1


async def test_a_killed_workers_fix_is_finished_by_another_which_repeats_one_call(postgres_url, tmp_path):
    options = {"workers": False, "heartbeat_timeout_seconds": 8}
    async with deployed(tmp_path, postgres_url, **options) as deployment, deployment.team(tmp_path) as team:
        environment = variables_of(deployment.services.settings)
        in_flight, release = threading.Event(), threading.Event()

        def answer(messages):
            replies = sum(each["role"] == "assistant" for each in messages)
            if replies == 2 and not in_flight.is_set():
                in_flight.set()
                release.wait(90)
            return [calls(PLAN), calls(TEST), calls(FIX, SUBMIT)][replies]

        team.model.script = answer
        async with running("worker", cwd=tmp_path, env=environment) as worker:
            issue, run_id = await team.report()
            await eventually(in_flight.is_set)
            worker.send_signal(signal.SIGKILL)
        release.set()

        async with running("worker", cwd=tmp_path, env=environment) as worker:
            assert_fixed_once(team, issue, run := await team.ended(run_id))
            worker.terminate()
            assert await worker.wait() == 0
        *_, lost, repeated = team.model.requests
        assert (len(team.model.requests), lost["messages"]) == (4, repeated["messages"])
        assert "test_no_cent_is_lost" in run["patch"]


@slow
async def test_a_killed_dev_stack_finishes_its_run_when_started_again(tmp_path):
    variables = {"TURNOUT_HEARTBEAT_TIMEOUT_SECONDS": "4", "TURNOUT_FIRST_RETRY_SECONDS": "0.05"}
    with stand_ins(tmp_path / "github") as world:
        reached, release = hold(world.github, "POST", ".*/pulls")
        issue = world.report_bug()
        async with dev_stack(tmp_path, variables) as (process, api):
            jira = await world.connect(api, run_tests=False)
            body, headers = world.jira.delivery(issue, jira["webhook_secret"])
            await api.post(jira["webhook_url"], content=body, headers=headers)
            await eventually(reached.is_set)
            process.send_signal(signal.SIGKILL)
        release.set()

        async with dev_stack(tmp_path, variables):
            await eventually(lambda: len(own_comments(issue)) == 2)
        assert (len(world.read_back(issue)["pull_requests"]), issue.status) == (1, "In Review")
