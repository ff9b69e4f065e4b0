"""Planning, fixing and revising: the same loop and tools, with another tool to end it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from turnout.code.guard import why_off_limits
from turnout.core.errors import OverBudget
from turnout.testbed import Bench, is_test_file
from turnout.triage.endings import Declined
from turnout.triage.fixer import code_tools, ending_tools
from turnout.triage.fixer.conversation import Conversation, Model, Tool
from turnout.triage.fixer.prompt import Bug, BugOpening, work_so_far
from turnout.triage.fixer.revising import RevisionOpening, Start, submit_tool
from turnout.triage.fixer.window import Opening
from turnout.triage.fixer.work import Work
from turnout.triage.records import Plan


@dataclass(frozen=True)
class Fixer:
    """Carries on from `work.progress`, and calls `save` whenever that has changed."""

    model: Model
    bug: Bug
    work: Work
    save: Callable[[], Awaitable[None]]

    async def plan(self) -> Plan:
        progress = self.work.progress
        await self._converse(BugOpening(self.bug, self.work), ending_tools.plan, until=lambda: progress.plan)
        assert progress.plan
        progress.begin_step()
        return progress.plan

    async def fix(self, plan: Plan) -> None:
        """Leaves the patch, the submission and the proof in the progress."""
        progress = self.work.progress
        if progress.plan is None:  # it was made outside this conversation
            progress.plan, progress.handover = plan, work_so_far(plan, progress.patch)
        opening = BugOpening(self.bug, self.work)
        await self._converse(opening, ending_tools.submit, until=lambda: progress.submission)

    async def revise(self, start: Start) -> str:
        """As `fix`, and gives the diff from where it started."""
        progress, copy = self.work.progress, self.work.copy
        for path in start.conflicts:
            if why := why_off_limits(copy.root, path, copy.protected):
                raise Declined(
                    "not_a_code_change", f"Turnout may not resolve the conflict in {path}: it is {why}."
                )
        opening = RevisionOpening(self.bug, start, self.work)
        await self._converse(opening, submit_tool(start), until=lambda: progress.submission)
        return await copy.checkout.between(start.patch, progress.patch)

    async def _converse(self, opening: Opening, ending: Tool[Work], *, until: Callable[[], object]) -> None:
        work, progress = self.work, self.work.progress
        looking = [code_tools.run] if isinstance(work.bench, Bench) else [code_tools.read, code_tools.find]
        conversation = Conversation(
            self.model,
            progress,
            opening,
            [*looking, code_tools.edit, ending, ending_tools.decline],
            work,
            is_done=lambda: bool(until() or progress.decline),
            save=self.save,
            held=work.held,
        )
        try:
            await conversation.run()
        except OverBudget as error:
            if progress.reverted and all(is_test_file(each.path) for each in await work.copy.staging.files()):
                raise Declined("not_a_code_change", self._what_was_refused()) from error
            raise OverBudget(f"{error} {self._what_was_refused()}".strip()) from error
        if decline := progress.decline:
            reason = f"{self._what_was_refused()} {decline.reason}".strip()
            raise Declined(decline.kind, reason, decline.questions)

    def _what_was_refused(self) -> str:
        refused = list(self.work.progress.reverted.items())[-3:]
        return " ".join(
            f"Turnout may not make the model's change to {path}: it is {why}." for path, why in refused
        )
