"""Reading a sprint config, and the one to start from."""

from difflib import get_close_matches
from typing import Any

from turnout.core.errors import Invalid, TooLarge
from turnout.sprint.files import field_name, kind, members, names_of
from turnout.sprint.models import MAX_NAME_LENGTH, MAX_TERMS, Agent, Config, Governance

_AGENTS = {field_name(agent): agent for agent in Agent}

_STARTING_TERMS = {
    Agent.BACKEND: "backend, back-end, api, endpoint, service, services, business logic, graphql, webhook",
    Agent.FRONTEND: "frontend, front-end, ui, ux, component, components, page, pages, css, react, "
    "design system, design-system, prismatic, accessibility",
    Agent.DB: "db, database, schema, migration, migrations, query, queries, sql, postgres, mysql",
    Agent.DEVOPS: "devops, infrastructure, infra, pipeline, pipelines, ci, ci/cd, docker, dockerfile, "
    "kubernetes, terraform, helm, deployment",
    Agent.SECURITY: "security, vulnerability, vulnerabilities, cve, auth, authentication, authorization, "
    "oauth, xss, csrf, encryption",
}


def starting_config() -> Config:
    return Config(
        label_mappings={agent: terms.split(", ") for agent, terms in _STARTING_TERMS.items()},
        governance=Governance(approved_domain_agents=list(Agent)),
    )


def config_from_json(document: Any, source: str) -> Config:
    """Other settings may share the document, so only a near miss of one of ours is refused."""
    settings = _settings(document, source, "labelMappings", "governance")
    governance = _settings(settings.get("governance"), f"{source}, governance", "approvedDomainAgents")
    if "approveddomainagents" in settings and "approveddomainagents" not in governance:
        raise Invalid(f'{source}: approvedDomainAgents belongs inside "governance".')
    place = f"{source}, governance.approvedDomainAgents"
    approved = [agent_named(name, place) for name in names_of(governance.get("approveddomainagents"), place)]
    return Config(
        label_mappings=_mappings(settings.get("labelmappings", {}), f"{source}, labelMappings"),
        governance=Governance(approved_domain_agents=approved),
    )


def agent_named(name: str, place: str) -> Agent:
    if agent := _AGENTS.get(field_name(name)):
        return agent
    raise Invalid(f"{place}: unknown agent {name[:60]!r}. The agents are {', '.join(Agent)}.")


def _settings(value: Any, place: str, *expected: str) -> dict[str, Any]:
    settings = members(value, place)
    written = {field_name(name): name for name in value or {}}
    for name in expected:
        if field_name(name) not in written and (near := get_close_matches(field_name(name), written, 1, 0.8)):
            raise Invalid(f"{place}: unknown setting {written[near[0]]!r}. Did you mean {name}?")
    return settings


def _mappings(value: Any, place: str) -> dict[Agent, list[str]]:
    if not isinstance(value, dict):
        raise Invalid(
            f"{place}: expected an object with a list of words for each agent, found {kind(value)}."
        )
    mappings: dict[Agent, list[str]] = {}
    for name, words in value.items():
        agent = agent_named(name, place)
        terms = mappings[agent] = mappings.get(agent, []) + names_of(words, f"{place}.{agent}")
        if len(terms) > MAX_TERMS or any(len(term) > MAX_NAME_LENGTH for term in terms):
            raise TooLarge(
                f"{place}.{agent}: the limit is {MAX_TERMS:,} words of {MAX_NAME_LENGTH} characters each."
            )
    return mappings
