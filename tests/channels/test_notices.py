from cli.standins.server import lose_reply
from cli.standins.slack.deliveries import press
from tests.deployment import eventually
from tests.slack import slack_of
from tests.triage.checks import configure
from turnout.channels import notice_posts
from turnout.triage.records import Approval, Ending, Pull, Step
from turnout.triage.tables import Run

BUGS = "C0BUGS"


async def said(slack, words):
    """The last message in the channel's threads that has these words."""
    found = await eventually(
        lambda: [each for each in slack.server.messages if each.thread_ts and words in each.shown]
    )
    await slack.settled()
    return found[-1]


async def test_a_ticket_has_one_thread_in_which_those_allowed_decide_its_plans(team):
    async with slack_of(team) as slack:
        await configure(team, require_approval=True, slack_channel=BUGS)
        slack.server.interfere("POST", "/api/chat.postMessage", lose_reply, times=1)
        issue = team.world.report_bug()
        issue.summary += " <!channel>"
        _, run_id = await team.report(issue)

        plan = await said(slack, "It waits for approval.")
        (head,) = slack.server.own(BUGS, None)
        assert (
            head.shown.endswith("&lt;!channel&gt;>\n\nA plan waits for approval") and issue.key in head.shown
        )
        stale = press(slack.ann, plan, plan.controls["Approve"])

        await slack.press(slack.ann, plan, "Approve")
        assert "may approve plans" in slack.whispers[-1][1]
        assert (await team.get(f"/api/runs/{run_id}"))["status"] == "waiting"

        await slack.grant(slack.ann, may_approve=True)
        await slack.press(slack.ann, plan, "Reject")
        await said(slack, "*The plan was rejected*")
        assert "Rejected by Ann." in plan.shown and not plan.controls

        await team.ended(run_id)
        again = await team.post(f"/api/runs/{run_id}/rerun")
        plan = await said(slack, "It waits for approval.")
        await slack.deliver(stale)
        await slack.settled()
        assert "has no plan that waits" in slack.whispers[-1][1]
        await slack.press(slack.ann, plan, "Approve")
        pull = await said(slack, "A fix is ready for review")
        assert f"<{(await team.ended(again['id']))['pull_request']['url']}|" in pull.shown
        assert slack.server.own(BUGS, None) == [head] and head.shown.endswith("A fix is ready for review")
        assert len(slack.server.own(BUGS, head.ts)) == 4


async def test_a_channel_hears_of_a_failure_and_set_up_says_when_it_cannot(slack):
    team = slack.team
    team.world.refuse(Step.READ)
    await team.triage()  # before a channel is named
    await eventually(lambda: no_news(team))

    await configure(team, slack_channel=BUGS)
    issue, _ = await team.triage()
    await said(slack, "Triage stopped at step 1 of 6")
    (head,) = slack.server.own(BUGS, None)
    assert issue.key in head.shown and head.shown.endswith("The triage failed")

    await configure(team, slack_channel="G0PRIVATE")
    await team.triage()

    async def shows():
        return "G0PRIVATE: not_in_channel. Invite the app" in (await team.api.get("/setup/slack")).text

    await eventually(shows)


async def no_news(team):
    async with team.services.db.read() as session:
        return not await session.scalar(Run.of(team.caller.workspace_id).filter_by(has_news=True))


def test_a_threads_head_says_what_is_so():
    pull = Pull(number=1, url="https://example.com/1", draft=True)
    approval = Approval(status="approved", why_needed="", plan_hash="")
    skipped = Run(issue_key="A-1", status="skipped", approval=approval)
    kept = Run(issue_key="A-1", status="failed", pull_request=pull, pull_state="open")
    kept.ending = Ending(step=Step.UPDATE, reason="No")

    assert [notice_posts.head(run).blocks[-1].text for run in (skipped, kept)] == [
        "The triage was skipped",
        "The triage failed, but its pull request stays",
    ]
