"""Every model call goes through here: it picks the model, keeps the caps and books the cost."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass
from uuid import UUID

from pydantic import BaseModel

from turnout.core import metrics
from turnout.core.db.database import Database
from turnout.core.errors import NotConfigured, OverBudget
from turnout.core.settings import OPENAI_URL, Settings
from turnout.llm.client import ModelClient
from turnout.llm.ledger import Account, Purpose, usage_of
from turnout.llm.messages import Abilities, Completion, Message, ToolSpec
from turnout.llm.prices import Prices
from turnout.llm.tables import ModelCall
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import ModelCredentials, reveal

CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class Model:
    client: ModelClient
    name: str


class Models:
    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self.prices = Prices.load(settings.prices_file)
        self._settings = settings
        self._db = db
        self._connections = connections
        self._clients: dict[tuple[object, ...], ModelClient] = {}

    async def choose(self, workspace_id: UUID, purpose: Purpose) -> Model:
        """The workspace's own model if it has one, else the operator's. Their keys and URLs never mix."""
        settings = self._settings
        for own in (await self._connections.of_kind(workspace_id, ModelCredentials)).values():
            return self.open(own, purpose, allow_private=settings.allow_private_addresses)
        if not (settings.openai_api_key or settings.openai_base_url):
            raise NotConfigured(
                "No model is set. Set OPENAI_API_KEY, or give the workspace a model with `turnout setup`."
            )
        shared = ModelCredentials(
            base_url=settings.openai_base_url or OPENAI_URL,
            api_key=settings.openai_api_key,
            **settings.model_dump(
                include={"model", "routing_model", "chat_model", "fix_model", "max_tokens_field"}
            ),
        )
        return self.open(shared, purpose, allow_private=True)

    async def is_set(self, workspace_id: UUID) -> bool:
        own = await self._connections.of_kind(workspace_id, ModelCredentials)
        return bool(own or self._settings.openai_api_key or self._settings.openai_base_url)

    def open(self, source: ModelCredentials, purpose: Purpose, *, allow_private: bool) -> Model:
        key = (source.base_url, source.api_key, source.max_tokens_field, allow_private)
        if key not in self._clients:
            self._clients[key] = ModelClient(
                base_url=source.base_url,
                api_key=reveal(source.api_key),
                timeout=self._settings.model_timeout_seconds,
                max_tokens_field=source.max_tokens_field,
                allow_private=allow_private,
            )
        name = {"routing": source.routing_model, "chat": source.chat_model, "fix": source.fix_model}[purpose]
        return Model(self._clients[key], name or source.model)

    async def abilities(self, workspace_id: UUID, purpose: Purpose) -> Abilities:
        await self.choose(workspace_id, purpose)
        settings = self._settings
        return Abilities(
            context_tokens=settings.context_tokens or 32_000,
            reply_tokens=settings.max_reply_tokens,
            sees_images=settings.model_sees_images is not False,
        )

    async def complete(
        self,
        account: Account,
        messages: Sequence[Message],
        *,
        schema: type[BaseModel] | None = None,
        tools: Sequence[ToolSpec] = (),
        max_tokens: int | None = None,
        on_token: Callable[[str], Awaitable[None]] | None = None,
    ) -> Completion:
        model = await self.choose(account.workspace_id, account.purpose)
        affordable = await self._affordable_reply(account, model.name, messages)
        max_tokens = min(max_tokens or affordable, affordable)
        reply = await model.client.complete(
            model.name, messages, max_tokens=max_tokens, schema=schema, tools=tools, on_token=on_token
        )
        call = ModelCall(
            **asdict(account),
            model=model.name,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost_usd=self.prices.cost(model.name, reply.input_tokens, reply.output_tokens),
        )
        async with self._db.write() as session:
            session.add(call)
        metrics.TOKENS.labels(account.purpose, "input").inc(call.input_tokens)
        metrics.TOKENS.labels(account.purpose, "output").inc(call.output_tokens)
        metrics.COST.labels(account.purpose).inc(call.cost_usd or 0)
        if reply.truncated and not (reply.text.strip() or reply.tool_calls):
            raise OverBudget(
                f"The model used all {max_tokens:,} tokens of its reply before it said anything. "
                "Raise TURNOUT_MAX_REPLY_TOKENS or the run's caps."
            )
        return reply

    async def try_out(self, model: Model) -> str:
        """A call of a few tokens, since a list of models proves neither the quota nor the name."""
        await model.client.complete(model.name, [Message(role="user", content="Say OK.")], max_tokens=16)
        if self.prices.cost(model.name, 1, 1) is None:
            return (
                f"{model.name} answers. Only the token cap applies until TURNOUT_PRICES_FILE gives its price"
            )
        return f"{model.name} answers"

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def _affordable_reply(self, account: Account, model: str, messages: Sequence[Message]) -> int:
        """How many tokens the reply may have, so that even a full one stays within both caps."""
        settings = self._settings
        async with self._db.read() as session:
            spent = await usage_of(session, account.calls)
        prompt_tokens = math.ceil(sum(len(message.content) for message in messages) / CHARS_PER_TOKEN)
        tokens_left = settings.max_run_tokens - spent.tokens - prompt_tokens
        if tokens_left < 1:
            raise OverBudget(
                f"The next model call would pass the cap of {settings.max_run_tokens:,} tokens "
                f"(TURNOUT_MAX_RUN_TOKENS). So far: {spent}."
            )
        if token_price := self.prices.cost(model, 0, 1):
            prompt_cost = self.prices.cost(model, prompt_tokens, 0) or 0
            dollars_left = settings.max_run_cost_usd - spent.cost_usd - prompt_cost
            tokens_left = min(tokens_left, int(dollars_left / token_price))
        if tokens_left < 1:
            raise OverBudget(
                f"The next model call would pass the cap of ${settings.max_run_cost_usd:g} "
                f"(TURNOUT_MAX_RUN_COST_USD). So far: {spent}."
            )
        return min(settings.max_reply_tokens, tokens_left)
