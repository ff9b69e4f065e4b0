from turnout.triage.attempt import Attempt
from turnout.triage.comments import plan_comment
from turnout.triage.gates import why_approval_is_needed
from turnout.triage.records import Approval, Step
from turnout.triage.stages import Analyzed
from turnout.triage.steps.fixer_setup import fixer_for


async def make_plan(attempt: Attempt, analyzed: Analyzed) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept the plan of attempt {run.adopted_attempt}"
    if (plan := run.plan) is None:
        async with fixer_for(attempt, Step.PLAN, analyzed) as fixer:
            plan = await fixer.plan()
            await attempt.save(plan=plan, progress=fixer.work.progress)
    ticket = run.ticket or analyzed.ticket  # it now records whether the model could see its screenshots
    if run.approval is None and (why := await why_approval_is_needed(attempt, ticket)):
        await attempt.save(approval=Approval(why_needed=why, plan_hash=plan.hash))
    await attempt.comment_once("plan", plan_comment(run, ticket, plan))
    return f"Planned a change to {', '.join(plan.files[:3])}" if plan.files else "Made a plan"
