"""What a workspace's live triages came to."""

from collections import Counter
from statistics import median

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller
from turnout.llm.ledger import Usage, usage_of
from turnout.llm.tables import ModelCall
from turnout.triage.following.tables import FollowedPull
from turnout.triage.records import EndingKind, RunStatus
from turnout.triage.tables import Run


class Outcomes(BaseModel):
    runs: dict[RunStatus, int]
    declined: dict[EndingKind, int]
    merged: int
    closed: int = Field(description="Closed by a person, and not merged.")
    waiting: int = Field(description="Pull requests that are still open.")
    usage: Usage
    cost_per_merged_fix_usd: float | None = Field(
        description="The cost of all runs, merged or not, over the merged. Null if a price is unknown."
    )
    median_seconds_to_merge: float | None = Field(
        description="From a pull request's opening. Like the share, it leaves out merges that an earlier "
        "release saw."
    )
    share_merged_untouched: float | None = Field(description="Of the merged: those with no person's commit.")


async def outcomes_of(session: AsyncSession, caller: Caller) -> Outcomes:
    live = (Run.workspace_id == caller.workspace_id) & (Run.mode == "live")
    runs = await session.execute(select(Run.status, func.count()).where(live).group_by(Run.status))
    states = await session.execute(select(Run.pull_state, func.count()).where(live).group_by(Run.pull_state))
    pulls = Counter(dict(states.all()))
    endings = await session.scalars(select(Run.ending).where(live, Run.status == "declined"))
    usage = await usage_of(session, ModelCall.run_id.in_(select(Run.id).where(live)))
    merged = FollowedPull.of(caller.workspace_id).where(FollowedPull.merged_at.is_not(None))
    columns = (FollowedPull.created_at, FollowedPull.merged_at, FollowedPull.has_persons_commit)
    merges = (await session.execute(merged.with_only_columns(*columns))).all()
    waits = [
        max((merged_at - opened_at).total_seconds(), 0) for opened_at, merged_at, _ in merges if merged_at
    ]
    is_known = pulls["merged"] and not usage.unpriced_calls
    return Outcomes(
        runs=dict(runs.all()),
        declined=Counter(ending.kind for ending in endings if ending and ending.kind),
        merged=pulls["merged"],
        closed=pulls["closed"],
        waiting=pulls["open"],
        usage=usage,
        cost_per_merged_fix_usd=usage.cost_usd / pulls["merged"] if is_known else None,
        median_seconds_to_merge=median(waits) if waits else None,
        share_merged_untouched=sum(not touched for _, _, touched in merges) / len(merges) if merges else None,
    )
