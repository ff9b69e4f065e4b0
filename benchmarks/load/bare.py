"""The baseline: a FastAPI route that makes the inbox's insert, and does nothing else."""

import json
import os
import sys
import uuid

import uvicorn
from fastapi import FastAPI, Request

import turnout.services  # noqa: F401  (declares the tables that a request refers to)
from turnout.core.caller import RequestUser
from turnout.core.db.database import Database
from turnout.core.envelope import ChannelSource, RequestEnvelope
from turnout.core.requests import Request as StoredRequest

app = FastAPI()
db = Database(os.environ["TURNOUT_DATABASE_URL"])
workspace_id = uuid.UUID(os.environ["WORKSPACE_ID"])


@app.get("/readyz")
async def ready() -> None:
    await db.ping()


@app.post("/api/jira/webhook/{connection_id}")
async def insert(request: Request) -> dict[str, uuid.UUID]:
    payload, key = json.loads(await request.body()), str(uuid.uuid4())
    envelope = RequestEnvelope(
        source=ChannelSource.JIRA_TRIGGER,
        content=payload["issue"]["fields"]["description"],
        raw_payload=payload,
        user=RequestUser(id="system", auth_type="webhook"),
        workspace_id=workspace_id,
    )
    await db.insert(StoredRequest.holding(envelope, delivery_key=key, ticket_key=key, status="ignored"))
    return {"request_id": envelope.id}


uvicorn.run(app, port=int(sys.argv[-1]), access_log=False)
