"""How `turnout setup` asks for what its flags leave out."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import typer

from cli.doctor import show_check
from cli.terminal import Screen
from turnout.core.errors import Invalid, NotFound, Refused, TurnoutError
from turnout.operation.health import Check

Result = TypeVar("Result")

_SHOWN = 20


@dataclass
class Dialogue:
    asks: bool
    screen = Screen()

    async def until_it_works(
        self,
        answer: str | None,
        flag: str,
        question: str,
        listed: Callable[[], Awaitable[Collection[str]]],
        tried: Callable[[str], Awaitable[Result]],
    ) -> Result:
        """A flag gets one try. A person sees what there is, and is asked again after a mistake."""
        if answer or not self.asks:
            return await tried(self.need(answer, flag, question))
        with suppress(TurnoutError):
            if names := list(await listed()):
                more = f", and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
                self.screen.passage(f"There are: {', '.join(names[:_SHOWN])}{more}")
        while True:
            try:
                return await tried(self.need(None, flag, question))
            except (Invalid, NotFound, Refused) as error:
                self.screen.say(("✗ ", "red"), str(error))

    def need(self, value: str | None, flag: str, question: str, *, secret: bool = False) -> str:
        if not (value or self.asks):
            raise Invalid(f"Give {flag}, or run `turnout setup` in a terminal to be asked.")
        return value or str(typer.prompt(question, hide_input=secret))

    def offer(self, question: str, *, secret: bool = False) -> str | None:
        answer = self.asks and typer.prompt(question, default="", show_default=False, hide_input=secret)
        return answer or None

    def done(self, what: str, how: str) -> None:
        show_check(self.screen, Check(name=what, ok=True, detail=how))
