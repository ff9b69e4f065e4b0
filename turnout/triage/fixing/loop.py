import asyncio
import re
import time

from turnout.code.reply import ReplyReader
from turnout.core.errors import Invalid, OverBudget
from turnout.core.redaction import redact
from turnout.testbed import Bench, is_test_file
from turnout.testbed.proof import Proof
from turnout.triage.attempt import Attempt, stored
from turnout.triage.endings import Declined
from turnout.triage.fixing.actions import REQUIRED, TOOLS, edit_text, turn_of
from turnout.triage.fixing.conversation import (
    Pattern,
    ask_for_fix,
    ask_for_test,
    conversation,
    opening_task,
    pattern_for,
)
from turnout.triage.fixing.progress import Action, Turn
from turnout.triage.fixing.proof import Prover, weakenings
from turnout.triage.fixing.workshop import Workshop
from turnout.triage.prompts import prompt_about, without_middle
from turnout.triage.testbeds import Untestable

TEST_TRIES = 3
FIX_TRIES = 6


class FixLoop:
    """Carries on from the run's stored progress. `run` leaves the patch there, and gives its proof."""

    def __init__(self, attempt: Attempt, workshop: Workshop, bench: Bench | Untestable) -> None:
        self._attempt = attempt
        self._progress = stored(attempt.run.progress)
        self._plan = stored(attempt.run.plan)
        self._workshop = workshop
        self._bench = bench
        ticket = stored(attempt.run.ticket).model_dump_json()
        self._prover = Prover(bench, workshop, ticket) if isinstance(bench, Bench) else None
        self._pattern: Pattern | None = None
        self._room = attempt.settings.max_prompt_chars // 8  # for one result
        self._proof: Proof | None = None
        self._last_problem = ""
        self._began = time.monotonic() - self._progress.seconds

    async def run(self) -> Proof:
        cap = self._attempt.settings.max_fix_seconds
        try:
            async with asyncio.timeout(cap - self._progress.seconds) as deadline:
                return await self._converse()
        except TimeoutError:
            if not deadline.expired():
                raise
            raise OverBudget(f"The fix took over {cap:g} s (TURNOUT_MAX_FIX_SECONDS).") from None

    async def _converse(self) -> Proof:
        attempt, progress, settings = self._attempt, self._progress, self._attempt.settings
        await self._prepare()
        opening = prompt_about(settings, attempt.run, opening_task(self._plan, self._pattern))
        while True:
            if not progress.turns or progress.turns[-1].results is not None:
                self._require_room()
                prompt = conversation(opening, progress.turns, settings.max_prompt_chars)
                reply = await attempt.models.complete(attempt.account, prompt, tools=TOOLS)
                progress.turns.append(turn_of(reply))
                await self._save()
            await self._carry_out(progress.turns[-1])
            if self._proof:
                return self._proof
            await self._save()

    async def _prepare(self) -> None:
        run = self._attempt.run
        if isinstance(self._bench, Untestable):
            self._progress.phase = "fix"
            return
        likely = [each.path for each in stored(run.excerpts)]
        files = sorted(likely, key=lambda path: (is_test_file(path), path not in self._plan.files))
        self._pattern = await asyncio.to_thread(
            pattern_for, self._workshop.root, self._bench.projects, files, run.issue_key, self._room // 2
        )

    def _require_room(self) -> None:
        progress, cap = self._progress, self._attempt.settings.max_fix_steps
        if progress.failed_tries >= FIX_TRIES:
            raise OverBudget(f"No fix worked in {FIX_TRIES} tries. {self._last_problem}".strip())
        if len(progress.turns) >= cap:
            raise OverBudget(
                f"The fix took all {cap} steps (TURNOUT_MAX_FIX_STEPS). {self._last_problem}".strip()
            )

    async def _save(self) -> None:
        self._progress.seconds = time.monotonic() - self._began
        await self._attempt.save(progress=self._progress)

    async def _carry_out(self, turn: Turn) -> None:
        progress = self._progress
        patch, phase, results, refusals = progress.patch, progress.phase, [], []
        for action in turn.actions:
            try:
                # Nothing may change the patch once it has been judged.
                results.append("Not carried out." if self._proof else await self._act(action, turn))
            except Invalid as error:
                refusals.append(str(error))
                results.append(f"That could not be used, and nothing was kept. {error}")
        if self._proof:
            news = ""
        elif progress.patch != patch:
            news = await (self._check_test() if progress.phase == "test" else self._check_fix())
        elif len(refusals) == len(turn.actions) and progress.phase == phase:
            news = "" if refusals else "The reply holds neither an edit nor a command."
            await self._failed(news or refusals[-1])
        else:
            news = ""
        task = ask_for_test(stored(self._pattern)) if progress.phase == "test" else ask_for_fix(self._plan)
        turn.results = [redact(result) for result in results]
        turn.guidance = redact(f"{news}\n\n{task}".strip())

    async def _act(self, action: Action, turn: Turn) -> str:
        if action.name not in REQUIRED:
            raise Invalid(f"There is no such tool. The tools are: {', '.join(REQUIRED)}.")
        if action.call_id is not None and not set(REQUIRED[action.name]) <= set(action.arguments):
            raise Invalid(f"{action.name} takes a JSON object with: {', '.join(REQUIRED[action.name])}.")
        given = action.arguments.get(REQUIRED[action.name][0], "").strip()
        if action.name in ("find", "read") and self._was_just_asked(action):
            raise Invalid("You have just asked for that, and the answer is above. Now make the edit.")
        match action.name:
            case "edit":
                return await self._edit(action, turn)
            case "find":
                return without_middle(redact(await self._workshop.find(given)), self._room)
            case "read":
                return await self._workshop.read(given, 2 * self._room)
            case "test":
                if not self._prover:
                    raise Invalid("Tests cannot be run here.")
                run = await self._prover.run_file(given)
                return f"Outcome: {run.outcome}\n{self._shown(run.output)}"
            case "no_test":
                if self._progress.phase != "test":
                    raise Invalid("It is time for the fix.")
                await self._go_on_without_test(f"The model wrote none: {given[:500]}")
                return "The fix will be marked as unproven."
            case "done":
                if not self._workshop.changed_code or self._progress.phase == "test":
                    raise Invalid("No code has been changed yet.")
                await self._check_fix(final=True)
                return "Done."
            case "ask":
                raise Declined("needs_information", "The ticket leaves too much open.", given.splitlines())
            case "not_code":
                raise Declined("not_a_code_change", given)
            case _:
                raise Declined("not_reproducible", given)

    def _was_just_asked(self, action: Action) -> bool:
        """A small model can repeat one search until its steps run out."""
        before = [each for turn in self._progress.turns[-2:-1] for each in turn.actions]
        is_unchanged = all(each.name != "edit" for each in before + self._progress.turns[-1].actions)
        return is_unchanged and any(
            (each.name, each.arguments) == (action.name, action.arguments) for each in before
        )

    async def _edit(self, action: Action, turn: Turn) -> str:
        if turn.truncated:
            raise Invalid("The reply was cut off at its length limit. Make it shorter.")
        text = turn.text if action.call_id is None else edit_text(action)
        if self._progress.phase == "test":
            text, default = _with_path(text, stored(self._pattern).path), None
        else:
            default = next(
                (e.path for e in stored(self._attempt.run.excerpts) if e.path in self._plan.files), None
            )
        return f"Changed {', '.join(await self._workshop.edit(text, default))}."

    async def _check_test(self) -> str:
        workshop, progress = self._workshop, self._progress
        early = "Your change to the code was undone: the test comes first. " if workshop.changed_code else ""
        await workshop.keep_only(workshop.changed_tests)
        if not workshop.changed_tests:
            await self._failed("The model changed the code and wrote no test.")
            return early
        seen = await stored(self._prover).reproduce()
        if not seen.problem:
            progress.phase, progress.failed_tries = "fix", 0
            return f"{early}The test fails, as it should:\n{self._shown(seen.run.output)}"
        progress.tests_that_passed += seen.passed
        await workshop.keep_only([])
        await self._failed(seen.problem)
        output = "" if seen.passed else f"\n{self._shown(seen.run.output)}"
        return f"{early}{seen.problem} It was removed.{output}"

    async def _check_fix(self, *, final: bool = False) -> str:
        patch = self._progress.patch
        if not await self._workshop.patch_of(self._workshop.changed_code):
            await self._failed("Only tests were changed.")
            return "Only tests have been changed so far."
        if isinstance(self._bench, Untestable):
            self._proof = Proof(status="not_tested", reason=self._bench.reason, weakened=weakenings(patch))
            return ""
        verdict = await stored(self._prover).judge(patch, self._progress.no_test_because)
        if final or not verdict.objection:
            self._proof = verdict.proof
            return ""
        await self._failed(verdict.objection)
        kept = "Your change was kept. If the new test itself is wrong, correct it."
        return f"{verdict.objection} {kept}\n{self._shown(verdict.proof.after)}"

    async def _failed(self, problem: str) -> None:
        progress = self._progress
        progress.failed_tries += 1
        self._last_problem = redact(problem).partition("\n")[0][:500]
        if progress.phase == "test" and progress.failed_tries >= TEST_TRIES:
            if progress.tests_that_passed > TEST_TRIES // 2:
                raise Declined(
                    "not_reproducible",
                    f"{progress.tests_that_passed} tests that were written from the ticket all pass "
                    f"on {self._attempt.run.base_branch} as it is.",
                )
            await self._go_on_without_test(
                f"{TEST_TRIES} tries at one failed. The last: {self._last_problem}"
            )

    async def _go_on_without_test(self, because: str) -> None:
        if self._attempt.options.unproven == "plan_only":
            raise Declined("unproven", f"No test shows the bug. {because}")
        await self._workshop.keep_only([])
        self._progress.phase, self._progress.failed_tries, self._progress.no_test_because = "fix", 0, because

    def _shown(self, output: str) -> str:
        return without_middle(redact(output), self._room)


def _with_path(text: str, path: str) -> str:
    """Small models send the test alone."""
    first = next(ReplyReader(lambda _: False).edits(text), None)
    if first is None or first.path or is_test_file(first.mentioned or ""):
        return text
    return re.sub(r"^(?= *```)", lambda _: f"{path}\n", text, count=1, flags=re.MULTILINE)
