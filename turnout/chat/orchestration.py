"""A request that needs several agents: split it, choose an agent for each part, and join the results."""

from pydantic import BaseModel, Field

from turnout.agents.history import history_of, latest_that_fit
from turnout.agents.outcomes import NO_ANSWER
from turnout.agents.tables import WorkStep
from turnout.agents.work import Work
from turnout.chat.steps import planned, results_of, steps_of
from turnout.core import markdown
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.envelope import ChannelSource
from turnout.core.errors import Invalid, OverBudget
from turnout.core.fields import MAX_ID
from turnout.core.jobs import RequestJob
from turnout.core.payloads import Planned
from turnout.core.redaction import redact
from turnout.core.settings import Settings
from turnout.llm.json_replies import parse_reply
from turnout.llm.ledger import Account
from turnout.llm.messages import Message
from turnout.llm.models import Models
from turnout.routing.model_tier import agent_list
from turnout.routing.router import Preview, Router

MAX_STEPS = 8

_DECOMPOSE = """\
Split the user's request into the fewest parts, {most} at most, that these agents can each do alone.

{agents}

Reply with a JSON object whose "steps" is a list. Each step has "task" (an instruction that stands alone), \
"agent_id", and "needs" (the numbers, from 1, of the earlier steps whose results it needs)."""
_COMBINE = "Several agents each did a part of the user's request. Join their results into one answer."


class Part(BaseModel):
    task: str = Field(pattern=r"\S", max_length=4000)
    agent_id: int | None = Field(None, ge=0, le=MAX_ID)
    needs: list[int] = []


class Decomposition(BaseModel):
    steps: list[Part] = Field(min_length=1)


class Orchestration:
    def __init__(self, settings: Settings, db: Database, models: Models, router: Router, work: Work) -> None:
        self._room = settings.max_prompt_chars
        self._db = db
        self._models = models
        self._router = router
        self._work = work

    async def decompose(self, job: RequestJob) -> None:
        async with self._db.read() as session:
            request = await self._work.request(session, job)
            if await steps_of(session, job):
                return
            history = [each for each in await history_of(session, request) if each.role != "system"]
        content, agents = (
            request.envelope.content,
            agent_list(await self._router.catalogue(job.workspace_id), self._room // 4),
        )
        prompt = [
            Message(role="system", content=_DECOMPOSE.format(most=MAX_STEPS, agents=agents)),
            *latest_that_fit(history, self._room // 4),
            Message(role="user", content=content),
        ]
        account = Account(job.workspace_id, "chat", request_id=job.request_id)
        try:
            parts = parse_reply(
                (await self._models.complete(account, prompt, schema=Decomposition)).text, Decomposition
            ).steps
        except Invalid:
            parts = [Part(task=content[:4000])]  # the split failed, so one agent gets the whole request
        if len(parts) > MAX_STEPS:
            raise OverBudget(
                f"The request needs {len(parts)} steps, and the cap is {MAX_STEPS}. Ask for less at once."
            )
        async with self._db.write() as session:
            for number, part in enumerate(parts, 1):
                place = {"workspace_id": job.workspace_id, "request_id": job.request_id, "number": number}
                needs = sorted({each for each in part.needs if 0 < each < number})
                session.add(
                    WorkStep(
                        **place,
                        name=f"step{number}",
                        prompt=redact(part.task),
                        needs=needs,
                        agent_id=part.agent_id,
                    )
                )

    async def select(self, job: RequestJob) -> list[Planned]:
        """A rule or a correction wins over the model's suggestion, which wins over a guess."""
        catalogue = await self._router.catalogue(job.workspace_id)
        async with self._db.read() as session:
            request, steps = await self._work.request(session, job), await steps_of(session, job)
        caller = Caller(job.workspace_id, "member", request.envelope.user)
        for step in steps:
            free = await self._router.preview(
                caller, Preview(content=step.prompt, source=ChannelSource.WORKFLOW)
            )
            taught = free.agent_id if free.tier in ("rule", "correction") else None
            choices = (taught, step.agent_id, free.agent_id, catalogue.default_agent_id)
            step.agent_id = next(each for each in choices if each and each in catalogue.agent_names)
            step.agent_name = catalogue.agent_names[step.agent_id]
        async with self._db.write() as session:
            session.add_all(steps)
        return planned(steps)

    async def combine(self, job: RequestJob, *, again: bool) -> None:
        async with self._db.read() as session:
            content, steps = (
                (await self._work.request(session, job)).envelope.content,
                await steps_of(session, job),
            )
        result = steps[0].output
        if len(steps) > 1:
            request = markdown.block(content[: self._room // 4])
            asked = f"Request:\n{request}\n\n{results_of(steps, self._room // 2)}"
            messages = [Message(role="system", content=_COMBINE), Message(role="user", content=asked)]
            account = Account(job.workspace_id, "chat", request_id=job.request_id)
            speaker = self._work.speaker(job, again=again)
            reply = await self._models.complete(account, messages, listener=speaker)
            result = reply.text if reply.text.strip() else NO_ANSWER
            await speaker.show(result)
        await self._work.end(job.workspace_id, job.request_id, "succeeded", result=result)
