"""The same call, several times at once. On PostgreSQL, since SQLite has one writer at a time."""

import asyncio


async def test_what_may_exist_once_is_made_once(on_postgres, tmp_path):
    async with on_postgres.team(tmp_path, connect=False) as team:
        (agent,), url = await team.items("/api/agents"), team.github.url
        site = await team.post("/api/connections", kind="gitea", base_url=url, token="a")
        trigger = {"connection_id": site["id"], "project_key": "a/b", "agent_id": agent["id"]}
        makers = [
            ("triggers", lambda name: trigger),
            ("agents", lambda name: {"name": name, "description": "Bills"}),
            ("repositories", lambda name: {"full_name": "a/b", "project_key": "a/b", "component": name}),
            ("connections", lambda name: {"kind": "model", "base_url": url, "model": name}),
            (
                "connections",
                lambda name: {"kind": "database", "name": name, "url": f"sqlite:///{tmp_path}/db"},
            ),
            ("documents/text", lambda name: {"name": "leave.md", "content": "Thirty days"}),
            ("memories", lambda name: {"text": name}),
        ]
        for path, body in makers:
            sent = (
                team.api.post(f"/api/{path}", json=body(name))
                for name in ["Shop", "SHOP", "shop", "sHop"] * 2
            )
            replies = await asyncio.gather(*sent)

            assert len({reply.json()["id"] for reply in replies if reply.is_success}) == 1, path
            assert {reply.status_code for reply in replies if not reply.is_success} <= {409}, path
