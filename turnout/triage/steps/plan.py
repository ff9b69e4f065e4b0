from turnout.clients.model import parse_reply
from turnout.redaction import redact_payload
from turnout.triage.asking import ask_until_usable
from turnout.triage.attempt import Attempt, stored
from turnout.triage.comments import plan_comment
from turnout.triage.prompts import planning_prompt
from turnout.triage.records import Plan


async def make_plan(attempt: Attempt) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept the plan of attempt {run.adopted_attempt}"
    if run.plan is None:
        prompt = planning_prompt(attempt.settings, stored(run.ticket), stored(run.excerpts))
        await attempt.save(plan=await ask_until_usable(attempt, "plan", prompt, _read_plan, schema=Plan))
    if run.mode != "live":
        return "Made a plan"
    await attempt.comment_once("plan", plan_comment(run))
    return "Posted the plan on the ticket"


async def _read_plan(reply: str) -> Plan:
    return Plan.model_validate(redact_payload(parse_reply(reply, Plan).model_dump()))
