"""The outcomes of a workspace's live triages."""

from collections import Counter
from statistics import median

from pydantic import BaseModel, Field
from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller
from turnout.core.units import dollars, percent, timespan
from turnout.llm.ledger import Usage, usage_of
from turnout.llm.tables import ModelCall
from turnout.triage.following.tables import FollowedPull
from turnout.triage.records import ENDING_TITLES, EndingKind, RunStatus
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

    def in_words(self) -> dict[str, str]:
        """The figures beyond the counts of runs, as the page and the terminal give them."""
        each_fix, wait = self.cost_per_merged_fix_usd, self.median_seconds_to_merge
        untouched = self.share_merged_untouched
        unknown = "price unknown" if self.merged else "none is merged yet"
        return {
            "Pull requests": f"{self.merged} merged, {self.closed} closed, {self.waiting} waiting",
            "Declined": ", ".join(f"{ENDING_TITLES[kind]} ({n})" for kind, n in self.declined.items()),
            "Model": str(self.usage),
            "A merged fix": unknown if each_fix is None else f"{dollars(each_fix)}, counting every run",
            "Time to merge": "" if wait is None else f"{timespan(wait)}, the median",
            "Merged as it was": "" if untouched is None else f"{percent(untouched)}, with no person's commit",
        }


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
    # An earlier release's retention removed old runs' calls. Their merges would look free.
    has_calls = exists().where(ModelCall.run_id == Run.id)
    costed = await session.scalar(select(func.count()).where(live, Run.pull_state == "merged", has_calls))
    return Outcomes(
        runs=dict(runs.all()),
        declined=Counter(ending.kind for ending in endings if ending and ending.kind),
        merged=pulls["merged"],
        closed=pulls["closed"],
        waiting=pulls["open"],
        usage=usage,
        cost_per_merged_fix_usd=usage.cost_usd / costed if costed and not usage.unpriced_calls else None,
        median_seconds_to_merge=median(waits) if waits else None,
        share_merged_untouched=sum(not touched for _, _, touched in merges) / len(merges) if merges else None,
    )
