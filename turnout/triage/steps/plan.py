from turnout.triage.attempt import Attempt, stored
from turnout.triage.comments import plan_comment
from turnout.triage.gates import why_approval_is_needed
from turnout.triage.records import Approval, Step
from turnout.triage.steps.fixer_setup import fixer_for


async def make_plan(attempt: Attempt) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept the plan of attempt {run.adopted_attempt}"
    if run.plan is None:
        async with fixer_for(attempt, Step.PLAN) as fixer:
            await attempt.save(plan=await fixer.plan(), progress=fixer.work.progress)
    if run.mode != "live":
        return "Made a plan"
    if run.approval is None and (why := await why_approval_is_needed(attempt)):
        await attempt.save(approval=Approval(why_needed=why, plan_hash=stored(run.plan).hash))
    await attempt.comment_once("plan", plan_comment(run))
    return "Posted the plan on the ticket"
