"""Keeps a call within the caps of its run or request, and within its workspace's monthly budget."""

from collections.abc import Callable

from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.errors import OverBudget
from turnout.core.settings import Settings
from turnout.llm.ledger import Account, spent_this_month, usage_of
from turnout.llm.prices import Tokens


async def affordable_reply(
    session: AsyncSession,
    settings: Settings,
    account: Account,
    monthly_budget: float | None,
    prompt_tokens: int,
    cost: Callable[[Tokens], float | None],
) -> int:
    """How many tokens the reply may have, so that even a full one stays within every cap."""
    spent = await usage_of(session, account.calls)
    prompt_cost = cost(Tokens(prompt_tokens)) or 0
    token_price = (cost(Tokens(prompt_tokens, 1000)) or 0) / 1000 - prompt_cost / 1000

    def tokens_for(dollars: float) -> float:
        if token_price > 0:
            return (dollars - prompt_cost) / token_price
        # A used-up budget also stops a model with no price.
        return 0 if dollars <= 0 and cost(Tokens()) is None else float("inf")

    over = "The next model call would pass"
    left = {
        f"{over} the cap of {settings.max_run_tokens:,} tokens (TURNOUT_MAX_RUN_TOKENS). So far: {spent}.": (
            settings.max_run_tokens - spent.tokens - prompt_tokens
        ),
        f"{over} the cap of ${settings.max_run_cost_usd:g} (TURNOUT_MAX_RUN_COST_USD). So far: {spent}.": (
            tokens_for(settings.max_run_cost_usd - spent.cost_usd)
        ),
    }
    if monthly_budget is not None:
        month = await spent_this_month(session, account.workspace_id)
        refusal = f"{over} the workspace's monthly budget of ${monthly_budget:g}. Spent so far: ${month:.2f}."
        left[refusal] = tokens_for(monthly_budget - month)
    for refusal, tokens in left.items():
        if tokens < 1:
            raise OverBudget(refusal)
    return int(min(left.values()))
