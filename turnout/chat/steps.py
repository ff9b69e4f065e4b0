"""Recipes and orchestrations: each becomes stored steps, and a step is one agent's answer to one prompt."""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.recipes import PLACEHOLDER
from turnout.agents.tables import Agent, Workflow, WorkStep
from turnout.agents.turns import Turns
from turnout.agents.work import Work
from turnout.core import markdown
from turnout.core.db.database import Database
from turnout.core.jobs import RequestJob
from turnout.core.payloads import Asked, Planned
from turnout.core.redaction import redact
from turnout.core.settings import Settings
from turnout.routing.tables import Decision


async def steps_of(session: AsyncSession, job: RequestJob) -> Sequence[WorkStep]:
    return (
        await session.scalars(select(WorkStep).filter_by(request_id=job.request_id).order_by(WorkStep.number))
    ).all()


def planned(steps: Sequence[WorkStep]) -> list[Planned]:
    return [Planned.model_validate(step, from_attributes=True) for step in steps]


def results_of(steps: Sequence[WorkStep], room: int) -> str:
    return "\n\n".join(
        f"{step.agent_name}, asked: {step.prompt[:300]}\n"
        + markdown.block((step.output or "")[: room // len(steps)])
        for step in steps
    )


class Steps:
    def __init__(self, settings: Settings, db: Database, turns: Turns, work: Work) -> None:
        self._room = settings.max_prompt_chars
        self._db = db
        self._turns = turns
        self._work = work

    async def plan_recipe(self, job: RequestJob) -> list[Planned]:
        async with self._db.write() as session:
            if not await steps_of(session, job):
                decision = select(Decision.workflow_id).filter_by(request_id=job.request_id, round=job.round)
                recipe = await Workflow.find(session, job.workspace_id, await session.scalar(decision) or 0)
                for number, step in enumerate(recipe.steps, 1):
                    agent = await Agent.find(session, job.workspace_id, step.agent_id)
                    place = {"workspace_id": job.workspace_id, "request_id": job.request_id, "number": number}
                    session.add(WorkStep(**place, **dict(step), needs=[], agent_name=agent.name))
            return planned(await steps_of(session, job))

    async def run_in_recipe(self, job: RequestJob, number: int, *, again: bool) -> list[Asked]:
        """The last step's answer is the recipe's, so that one is streamed."""
        async with self._db.read() as session:
            content, steps = (
                (await self._work.request(session, job)).envelope.content,
                await steps_of(session, job),
            )
        step, earlier = steps[number - 1], {each.name: each.output or "" for each in steps[: number - 1]}
        values = {"input": content, **earlier}
        values["previous"] = list(values.values())[-1]
        # A prompt with no placeholder would get no input at all.
        template = step.prompt if PLACEHOLDER.search(step.prompt) else step.prompt + "\n\n{{previous}}"
        room = self._room // len(PLACEHOLDER.findall(template))
        prompt = PLACEHOLDER.sub(lambda found: values[found[1]][:room], template)
        calls = await self._run(job, step, prompt, streamed=step is steps[-1], again=again)
        if step is steps[-1] and not calls:
            await self._work.end(job.workspace_id, job.request_id, "succeeded", result=step.output)
        return calls

    async def run_in_orchestration(self, job: RequestJob, number: int) -> list[Asked]:
        async with self._db.read() as session:
            content, steps = (
                (await self._work.request(session, job)).envelope.content,
                await steps_of(session, job),
            )
        step = steps[number - 1]
        whole = markdown.block(content[: self._room // 4])
        prompt = f"{step.prompt}\n\nThis is your part of a larger request:\n{whole}"
        if step.needs:
            needed = [steps[each - 1] for each in step.needs]
            prompt += f"\n\nEarlier parts:\n{results_of(needed, self._room // 2)}"
        return await self._run(job, step, prompt)

    async def _run(
        self, job: RequestJob, step: WorkStep, prompt: str, *, streamed: bool = False, again: bool = False
    ) -> list[Asked]:
        """The tools to run first; with none, the step has its output."""
        if step.output is not None:  # an earlier try finished it
            return []
        if step.status != "running":
            await self._mark(step, status="running")
        reply = await self._turns.think(
            job, step.agent_id or 0, step=step.number, task=prompt, streamed=streamed, again=again
        )
        if isinstance(reply, list):
            return reply
        step.output = redact(reply)
        await self._mark(step, status="done", output=step.output)
        return []

    async def _mark(self, step: WorkStep, **values: str) -> None:
        async with self._db.write() as session:
            await session.execute(
                update(WorkStep).filter_by(request_id=step.request_id, number=step.number).values(values)
            )
        facts = {
            "number": step.number,
            "name": step.name,
            "agent_name": step.agent_name,
            "status": values["status"],
        }
        await self._work.announce(step.request_id, "step", **facts)
