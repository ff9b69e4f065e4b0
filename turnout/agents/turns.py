from turnout.agents.tables import Agent
from turnout.agents.work import Work
from turnout.chat.history import history_of, latest_that_fit
from turnout.clients.model import Message
from turnout.db.database import Database
from turnout.ingest.tables import Request
from turnout.jobs import RequestJob
from turnout.settings import Settings


class Turns:
    """An agent's answer to one request."""

    def __init__(self, settings: Settings, db: Database, work: Work) -> None:
        self._room = settings.max_prompt_chars
        self._db = db
        self._work = work

    async def answer(self, job: RequestJob, agent_id: int, *, again: bool) -> None:
        async with self._db.read() as session:
            request = await self._work.request(session, job)
            agent = await Agent.find(session, job.workspace_id, agent_id)
            history = await history_of(session, request)
        reply = await self._work.speak(job, agent_id, self._prompt(agent, history, request), again=again)
        await self._work.end(job.workspace_id, job.request_id, "succeeded", result=reply.text)

    def _prompt(self, agent: Agent, history: list[Message], request: Request) -> list[Message]:
        # Many chat templates allow one system message only.
        system = "\n\n".join([agent.persona, *(each.content for each in history if each.role == "system")])
        dialogue = [each for each in history if each.role != "system"]
        content = request.envelope.content
        earlier = latest_that_fit(dialogue, self._room - len(system) - len(content))
        return [Message(role="system", content=system), *earlier, Message(role="user", content=content)]
