"""What agents, recipes and orchestrations share: their request, its streamed reply, and its result."""

import json
from uuid import UUID

from sqlalchemy import update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.speaker import Silent, Speaker
from turnout.agents.tables import WorkStep
from turnout.agents.tools.calls import close_calls
from turnout.core.db.database import Database
from turnout.core.errors import Conflict
from turnout.core.jobs import RequestJob
from turnout.core.redaction import redact
from turnout.core.requests import Request, WorkStatus
from turnout.core.streams import END, Streams


class Work:
    def __init__(self, db: Database, streams: Streams) -> None:
        self._db = db
        self._streams = streams

    async def request(self, session: AsyncSession, job: RequestJob) -> Request:
        request = await Request.find(session, job.workspace_id, job.request_id)
        if request.work_status != "running":
            raise Conflict(f"The request has ended already: it is {request.work_status}.")
        return request

    def speaker(self, job: RequestJob, before: str = "", *, again: bool) -> Speaker:
        return Speaker(self._streams, job.request_id, before, again=again)

    def silent(self, job: RequestJob) -> Silent:
        return Silent(self._streams, job.request_id)

    async def announce(self, request_id: UUID, kind: str, /, **data: object) -> None:
        await self._streams.publish(request_id, kind, json.dumps(data))

    async def end(
        self,
        workspace_id: UUID,
        request_id: UUID,
        status: WorkStatus,
        *,
        result: str | None = None,
        error: str | None = None,
    ) -> None:
        """Does nothing if it has ended already. A failure keeps the text that was streamed before it."""
        if status == "failed":
            result = result or await self._streams.text(request_id) or None
        async with self._db.write() as session:
            request = await Request.find(session, workspace_id, request_id, lock=True)
            request.end_work(status, result=result and redact(result), error=error)
            if status != "succeeded":
                running = update(WorkStep).filter_by(request_id=request_id, status="running")
                await session.execute(running.values(status=status))
                await close_calls(session, request_id)
        if result and request.result != result:  # the streamed tokens hold a secret
            await self._streams.clear(request_id)
        await self.announce(request_id, END)
