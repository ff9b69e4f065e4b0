"""Every model call goes through here: it picks the model, enforces the caps, retries and records the cost."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING
from uuid import UUID

from pydantic import BaseModel

from turnout.core import metrics
from turnout.core.db.database import Database
from turnout.core.errors import NotConfigured, OverBudget, TurnoutError
from turnout.core.settings import Settings
from turnout.llm.calls import Call, Listener
from turnout.llm.caps import affordable_reply
from turnout.llm.choice import Choice, OwnModel, choose
from turnout.llm.ledger import Account, Purpose
from turnout.llm.messages import Abilities, Completion, Message, ToolSpec, estimate_tokens
from turnout.llm.prices import Prices, Tokens
from turnout.llm.retries import with_retries
from turnout.llm.tables import ModelCall
from turnout.llm.vendors import Endpoint

if TYPE_CHECKING:
    from turnout.llm.wire.client import Client

UNKNOWN_CONTEXT_TOKENS = 32_000
REPLY_TOKENS = 8000
REASONED_FIX_TOKENS = 32_000  # hidden reasoning counts towards a reply's cap
WARM_UP_AFTER_SECONDS = 1


@dataclass(frozen=True)
class Terms:
    """A workspace's own model and budget."""

    own: OwnModel | None = None
    monthly_budget_usd: float | None = None


class Models:
    def __init__(
        self, settings: Settings, db: Database, terms_of: Callable[[UUID], Awaitable[Terms]]
    ) -> None:
        self.prices = Prices.load(settings.prices_file)
        self._settings = settings
        self._db = db
        self._terms_of = terms_of
        self._clients: dict[Endpoint, Client] = {}
        self._opening = asyncio.Lock()

    async def choose(self, workspace_id: UUID, purpose: Purpose) -> Choice:
        return choose(self._settings, (await self._terms_of(workspace_id)).own, purpose)

    async def is_set(self, workspace_id: UUID) -> bool:
        with suppress(NotConfigured):
            return bool(await self.choose(workspace_id, "chat"))
        return False

    async def abilities(self, workspace_id: UUID, purpose: Purpose) -> Abilities:
        choice = await self.choose(workspace_id, purpose)
        return self._abilities(choice, await self.client(choice.endpoint), purpose)

    async def complete(
        self,
        account: Account,
        messages: Sequence[Message],
        *,
        schema: type[BaseModel] | None = None,
        tools: Sequence[ToolSpec] = (),
        max_tokens: int | None = None,
        model: str | None = None,
        listener: Listener | None = None,
    ) -> Completion:
        """`schema` only asks for JSON: give the reply's text to `parse_reply`."""
        settings, terms = self._settings, await self._terms_of(account.workspace_id)
        choice = choose(settings, terms.own, account.purpose, model)
        client = await self.client(choice.endpoint)
        longest = self._abilities(choice, client, account.purpose).reply_tokens
        call = Call(messages, min(max_tokens or longest, longest), tools, schema, choice.effort, listener)
        if account.purpose == "routing" and not (call.effort or choice.endpoint.may_be_local):
            call = replace(call, effort="none")
        attempt = partial(self._attempt, account, terms, client, call)
        return await with_retries(attempt, settings, account.purpose, listener)

    async def client(self, endpoint: Endpoint) -> "Client":
        if endpoint not in self._clients:
            async with self._opening:
                if endpoint not in self._clients:
                    self._clients[endpoint] = await asyncio.to_thread(self._open, endpoint)
        return self._clients[endpoint]

    async def warm_up(self) -> None:
        """Load the models' libraries, after the start and before the first call."""
        await asyncio.sleep(WARM_UP_AFTER_SECONDS)
        await asyncio.to_thread(import_module, "turnout.llm.wire.client")
        with suppress(TurnoutError):  # the first real call reports the error
            await self.client(choose(self._settings, None, "routing").endpoint)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    def _open(self, endpoint: Endpoint) -> "Client":
        from turnout.llm.wire.client import Client

        self.prices.cost(endpoint, Tokens())  # loads the list prices here, off the event loop
        return Client(endpoint, self._settings.model_timeout_seconds)

    def _abilities(self, choice: Choice, client: "Client", purpose: Purpose) -> Abilities:
        context = choice.context_tokens or client.context_tokens or UNKNOWN_CONTEXT_TOKENS
        usual = REASONED_FIX_TOKENS if purpose == "fix" and client.can_reason else REPLY_TOKENS
        return Abilities(
            context_tokens=context,
            reply_tokens=self._settings.max_reply_tokens or min(usual, context // 4),
            sees_images=client.sees_images if choice.sees_images is None else choice.sees_images,
        )

    async def _attempt(self, account: Account, terms: Terms, client: "Client", call: Call) -> Completion:
        async with self._db.read() as session:
            affordable = await affordable_reply(
                session,
                self._settings,
                account,
                terms.monthly_budget_usd,
                estimate_tokens(call.messages, call.tools),
                partial(self.prices.cost, client.endpoint),
            )
        call = replace(call, max_tokens=min(call.max_tokens, affordable))
        bills: list[tuple[str, Tokens]] = []
        try:
            reply = await client.ask(call, bills)
        finally:  # a call that failed or was stopped is paid for too
            for served_by, tokens in bills:
                await asyncio.shield(self._book(account, client.endpoint, served_by, tokens))
        if reply.truncated and not (reply.text.strip() or reply.tool_calls):
            raise OverBudget(
                f"The model used all {call.max_tokens:,} tokens of its reply before it said anything. "
                "Raise TURNOUT_MAX_REPLY_TOKENS or the run's caps."
            )
        return reply

    async def _book(self, account: Account, endpoint: Endpoint, served_by: str, tokens: Tokens) -> None:
        cost = self.prices.cost(endpoint, tokens)
        if cost is None and endpoint.vendor == "azure":  # an Azure deployment's name need not be its model's
            cost = self.prices.cost(replace(endpoint, name=served_by), tokens)
        call = ModelCall(
            **asdict(account),
            model=endpoint.name,
            input_tokens=tokens.input_tokens,
            output_tokens=tokens.output_tokens,
            cost_usd=cost,
        )
        async with self._db.write() as session:
            session.add(call)
        metrics.TOKENS.labels(account.purpose, "input").inc(tokens.input_tokens)
        metrics.TOKENS.labels(account.purpose, "output").inc(tokens.output_tokens)
        metrics.COST.labels(account.purpose).inc(cost or 0)
