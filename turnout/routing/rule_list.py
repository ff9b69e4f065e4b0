"""A workspace's rules: adds and deletes them, and lists them in words."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tables import Agent, Workflow
from turnout.agents.targets import Target
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.envelope import SOURCE_NAMES
from turnout.core.errors import TooLarge
from turnout.routing.rules import NewRule, RuleView, sources_matching
from turnout.routing.tables import RULE_ORDER, Rule
from turnout.workspaces.routing_state import count
from turnout.workspaces.tables import take_turn

MAX_RULES = 1000

RuleOrder = Literal["id", "priority"]


class ListedRule(RuleView):
    condition: str = Field(description="When it applies, in words.")
    target: str = Field(description="The agent's or workflow's name.")


class Rules:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def create(self, caller: Caller, new: NewRule) -> ListedRule:
        caller.require_admin()
        workspace_id = caller.workspace_id
        rule = Rule(
            workspace_id=workspace_id, **new.model_dump() | {"intent_keywords": new.intent_keywords or []}
        )
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            target = Target(agent_id=new.target_agent_id, workflow_id=new.target_workflow_id)
            await target.find(session, workspace_id)
            rules = select(func.count()).select_from(Rule).filter_by(workspace_id=workspace_id)
            if (await session.execute(rules)).scalar_one() >= MAX_RULES:
                raise TooLarge(f"A workspace can have {MAX_RULES:,} rules. Delete one first.")
            session.add(rule)
            await count(session, workspace_id, generation=1)
        return await self.get(caller, rule.id)

    async def delete(self, caller: Caller, rule_id: int) -> None:
        caller.require_admin()
        async with self._db.write() as session:
            await session.delete(await Rule.find(session, caller.workspace_id, rule_id))
            await count(session, caller.workspace_id, generation=1)

    async def page(self, caller: Caller, paging: Paging, order: RuleOrder) -> Page[ListedRule]:
        caller.require_admin()
        rules = Rule.of(caller.workspace_id)
        async with self._db.read() as session:
            if order == "id":
                page = await read_page(session, rules, Rule.id, paging, RuleView.model_validate)
                return Page(items=await _in_words(session, page.items), next_cursor=page.next_cursor)
            start = paging.cursor or 0  # an offset, not a key: a workspace has few rules
            rows = await session.scalars(rules.order_by(*RULE_ORDER).offset(start).limit(paging.limit + 1))
            found = [RuleView.model_validate(row) for row in rows]
            return Page(
                items=await _in_words(session, found[: paging.limit]),
                next_cursor=str(start + paging.limit) if len(found) > paging.limit else None,
            )

    async def get(self, caller: Caller, rule_id: int) -> ListedRule:
        caller.require_admin()
        async with self._db.read() as session:
            rule = RuleView.model_validate(await Rule.find(session, caller.workspace_id, rule_id))
            return (await _in_words(session, [rule]))[0]


async def _in_words(session: AsyncSession, rules: Sequence[RuleView]) -> list[ListedRule]:
    async def names(table: type[Agent | Workflow], ids: set[int | None]) -> dict[int | None, str]:
        return dict((await session.execute(select(table.id, table.name).where(table.id.in_(ids)))).all())

    agents = await names(Agent, {rule.target_agent_id for rule in rules})
    workflows = await names(Workflow, {rule.target_workflow_id for rule in rules})
    return [
        ListedRule(
            **dict(rule),
            condition=_condition(rule),
            target=agents.get(rule.target_agent_id) or workflows.get(rule.target_workflow_id, ""),
        )
        for rule in rules
    ]


def _condition(rule: RuleView) -> str:
    matched = sources_matching(rule.source_pattern or "*")
    sources = [name for source, name in SOURCE_NAMES.items() if source in matched]
    keywords = [f'"{each}"' for each in rule.intent_keywords]
    parts = [
        len(sources) < len(SOURCE_NAMES) and f"comes from {_either(sources)}",
        keywords and f"says {_either(keywords)}",
        rule.intent_category and f"is in the category {rule.intent_category.replace('_', ' ').lower()}",
    ]
    holds = " and ".join(each for each in parts if each)
    return f"A message that {holds}" if holds else "Any message"


def _either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
