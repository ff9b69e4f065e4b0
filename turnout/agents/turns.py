from turnout.agents.tables import Agent
from turnout.clients.model import Message
from turnout.db.database import Database
from turnout.ingest.tables import Request
from turnout.jobs import RequestJob
from turnout.redaction import redact
from turnout.usage.ledger import Account
from turnout.usage.models import Models


class Turns:
    """An agent's answer to one request."""

    def __init__(self, db: Database, models: Models) -> None:
        self._db = db
        self._models = models

    async def answer(self, job: RequestJob, agent_id: int) -> None:
        async with self._db.read() as session:
            request = await Request.find(session, job.workspace_id, job.request_id)
            agent = await Agent.find(session, job.workspace_id, agent_id)
        if request.work_status != "running":
            return
        persona = f"You are {agent.name}. {agent.description}\n\n{agent.instructions or ''}".strip()
        reply = await self._models.complete(
            Account(job.workspace_id, "chat", request_id=job.request_id, agent_id=agent_id),
            [Message(role="system", content=persona), Message(role="user", content=request.envelope.content)],
        )
        async with self._db.write() as session:
            request = await Request.find(session, job.workspace_id, job.request_id, lock=True)
            request.end_work("succeeded", result=redact(reply.text))

    async def fail(self, job: RequestJob, reason: str) -> None:
        async with self._db.write() as session:
            request = await Request.find(session, job.workspace_id, job.request_id, lock=True)
            request.end_work("failed", error=reason)
