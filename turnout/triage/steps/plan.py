from typing import Literal

from pydantic import BaseModel

from turnout.core.errors import Invalid
from turnout.core.redaction import redact_payload
from turnout.llm.json_replies import parse_reply
from turnout.triage.asking import ask_until_usable
from turnout.triage.attempt import Attempt, stored
from turnout.triage.comments import plan_comment
from turnout.triage.endings import Declined
from turnout.triage.gates import why_approval_is_needed
from turnout.triage.prompts import ASK_FOR_PLAN, prompt_about
from turnout.triage.records import Approval, Plan


class Assessment(BaseModel):
    cause: str
    change: str
    files: list[str]
    verdict: Literal["fix", "needs_information", "not_a_code_change"] = "fix"
    questions: list[str] = []


async def make_plan(attempt: Attempt) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept the plan of attempt {run.adopted_attempt}"
    if run.plan is None:
        prompt = prompt_about(attempt.settings, run, ASK_FOR_PLAN)
        await attempt.save(
            plan=await ask_until_usable(attempt, "plan", prompt, _read_plan, schema=Assessment)
        )
    if run.mode != "live":
        return "Made a plan"
    if run.approval is None and (why := await why_approval_is_needed(attempt)):
        await attempt.save(approval=Approval(why_needed=why, plan_hash=stored(run.plan).hash))
    await attempt.comment_once("plan", plan_comment(run))
    return "Posted the plan on the ticket"


async def _read_plan(reply: str) -> Plan:
    said = Assessment.model_validate(redact_payload(parse_reply(reply, Assessment).model_dump()))
    if said.verdict == "needs_information" and not "".join(said.questions).strip():
        raise Invalid('"questions" is empty. List what to ask the reporter.')
    if said.verdict != "fix":
        raise Declined(said.verdict, f"{said.cause} {said.change}".strip(), said.questions)
    if not (said.cause.strip() and said.change.strip()):
        raise Invalid('A fix needs both "cause" and "change".')
    return Plan(cause=said.cause, change=said.change, files=said.files)
