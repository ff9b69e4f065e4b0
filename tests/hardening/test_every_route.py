"""Walks the application's own list of routes, so that a new one is guarded without being named here."""

import re

from fastapi.routing import iter_route_contexts

from api.app import create_app
from tests.tour import PRIVATE

PUBLIC = {
    *("GET /openapi.json", "GET /healthz", "GET /readyz", "GET /metrics"),
    *("GET /sign-in", "POST /sign-in", "POST /sign-in/issuer", "POST /sign-out"),
}
FOR_MEMBERS = {
    "GET": """/ /chat /memory /sign-in/check /v1/models /v1/models/{name:path}
        /runs /runs/{id} /runs/outcomes /runs/recipes
        /runs/sprints /runs/sprints/{id} /runs/sprints/{id}/ticket
        /api/actions /api/tool-calls /api/agents /api/agents/{id} /api/workflows /api/workflows/{id}
        /api/conversations /api/databases /api/memories /api/memories/stats
        /api/documents /api/documents/{id} /api/documents/{id}/download /api/documents/{id}/passages
        /api/documents/{id}/versions
        /api/reports/agents /api/reports/health /api/reports/history /api/reports/usage /api/reports/workspace
        /api/runs /api/runs/outcomes /api/runs/{id} /api/sprints /api/sprints/{id} /api/sprints/{id}/explain
        /api/sprints/{id}/plan.csv /api/sprints/{id}/plan.md""",
    "POST": """/api/chat /api/requests /api/routing/preview /v1/chat/completions
        /api/actions/search /api/actions/{name}/run /api/code/search /api/databases/query
        /api/documents /api/documents/generate /api/documents/search /api/documents/text
        /api/memories /api/memories/clear /api/memories/search""",
}
PAGE_WORDS = {
    "chat": "conversations",
    "recipes": "workflows",
    "tools": "tool-servers",
    "corrections": "requests",
}
NAMES = {"actions": "list_agents", "models": PRIVATE, "new": "jira", "webhook": None, "events": None}


def calls(tour):
    """Each route by name, with a well-formed call of it that names the tour's things."""
    ids, team = tour.ids, tour.team
    agent, connection = ids["agents"], ids["connections"]
    recipe = {"name": "Mine", "steps": [{"agent_id": agent, "prompt": "Go"}]}
    bodies = {
        "/api/requests": {"content": "Hi", "agent_id": agent},
        "/api/chat": {"content": "Hi", "agent_id": agent},
        "/v1/chat/completions": {"model": PRIVATE, "messages": [{"role": "user", "content": "Hi"}]},
        "/api/routing/preview": {"content": "Hi"},
        "/routing/try": {"content": "Hi"},
        "/api/routing/rules": {"intent_keywords": ["mine"], "target_agent_id": agent},
        "/api/routing/corrections": {"request_id": ids["requests"], "correct_agent_id": agent},
        "/api/routing/review/{id}": {"agent_id": agent},
        "/api/routing/learning": {"learning": False},
        "/api/runs": {"issue_key": "PILOT-1", "jira_connection_id": connection},
        "/api/sprints": {"sprint": "Sprint 12", "jira_connection_id": connection},
        "/api/sprints/{id}/settle": {"ticket_id": "PILOT-6", "agent": "db-coding-agent"},
        "/api/agents": {"name": "Mine", "description": "Mine"},
        "/api/workflows": recipe,
        "/api/workflows/{id}": recipe,
        "/api/actions/search": {"query": "notes"},
        "/api/tool-calls/{id}/confirmation": {"approve": True},
        "/api/tool-servers": {"name": "mine", "toolkit": "jira", "connection_id": connection},
        "/api/tool-servers/{id}": {"permissions": {"add_note": "read"}},
        "/api/documents/text": {"name": "mine.md", "content": "Mine"},
        "/api/documents/generate": {"title": "Mine", "content": "Mine"},
        "/api/documents/search": {"query": "leave"},
        "/api/document-folders": {"repository_id": ids["repositories"]},
        "/api/memories": {"text": "Mine"},
        "/api/code/search": {"query": "split"},
        "/api/databases/query": {"question": "How many?"},
        "/api/keys": {"name": "mine", "role": "admin"},
        "/api/keys/{id}": {"may_approve": True},
        "/api/connections": {"kind": "github", "base_url": team.github.url, "token": "mine"},
        "/api/repositories": {"full_name": "a/b", "project_key": "MINE", "connection_id": connection},
        "/api/repositories/{id}/registry": {"url": team.github.url, "token": "all-of-it-mine"},
        "/api/triggers": {"connection_id": connection, "project_key": "MINE", "agent_id": agent},
    }
    files = {
        "POST /api/documents": {"files": {"file": ("mine.txt", b"Mine")}},
        "POST /api/routing/examples": {"content": "text,route\nHi,Billing"},
    }

    def fill(found):
        word = found[1]
        return f"{word}/{NAMES[word] or connection if word in NAMES else ids[PAGE_WORDS.get(word, word)]}"

    for route in iter_route_contexts(create_app(team.services).routes):
        for method in (route.methods or set()) - {"HEAD"}:
            name, url = f"{method} {route.path}", re.sub(r"([\w-]+)/\{.*?\}", fill, route.path)
            body = {} if method in ("GET", "DELETE") else {"json": bodies.get(route.path, {})}
            query = {"explain": {"ticket_id": "PILOT-6"}, "ticket": {"key": "PILOT-6"}}.get(
                url.split("/")[-1]
            )
            yield name, {"method": method, "url": url, "params": query, **files.get(name, body)}


async def walk(tour, key):
    async with tour.team.deployment.client(key) as client:
        client.headers["X-Requested-With"] = "Turnout"
        # Deletions come last, so that they hide nothing from the other calls.
        ordered = sorted(calls(tour), key=lambda call: call[0].startswith("DELETE"))
        return {name: await client.request(**call) for name, call in ordered}


async def test_no_route_serves_a_stranger_a_member_or_another_workspace_more_than_their_own(tour, tmp_path):
    for key in (None, "a-key-that-nobody-has"):
        replies = await walk(tour, key)
        assert len(replies) > 150
        assert {name for name, reply in replies.items() if reply.status_code != 401} == PUBLIC

    async with tour.team.deployment.team(tmp_path, connect=False) as other:
        replies = await walk(tour, other.key)
    named_ours = {name: reply.status_code for name, reply in replies.items() if "id}" in name}
    unsigned = {f"POST /api/{kind}/webhook/{{connection_id}}": 401 for kind in ("jira", "github", "gitea")}
    unsigned["POST /api/slack/events/{connection_id}"] = 401
    assert named_ours == dict.fromkeys(named_ours, 404) | unsigned
    assert [name for name, reply in replies.items() if reply.is_success and PRIVATE in reply.text] == []
    assert [name for name, reply in replies.items() if reply.is_server_error] == []

    replies = await walk(tour, await tour.team.member())
    allowed = {name for name, reply in replies.items() if reply.status_code not in (401, 403, 404)}
    assert allowed - PUBLIC == {
        f"{verb} {path}" for verb in FOR_MEMBERS for path in FOR_MEMBERS[verb].split()
    }
