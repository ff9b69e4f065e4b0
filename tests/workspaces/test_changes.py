async def test_an_admin_reads_who_changed_what_and_no_secret(team):
    key = await team.post("/api/keys", name="Pat", role="admin")
    (repository,), (trigger,) = await team.items("/api/repositories"), await team.items("/api/triggers")
    async with team.deployment.client(key["key"]) as pat:
        await pat.patch(f"/api/connections/{team.connection['id']}", json={"api_token": "a-newer-token"})
        for _ in range(2):
            await pat.patch(f"/api/repositories/{repository['id']}/options", json={"require_approval": True})
        await pat.put("/api/budget", json={"monthly_budget_usd": 50})
        await pat.patch(f"/api/connections/{team.connection['id']}", json={"base_url": "no address"})
        await pat.delete(f"/api/triggers/{trigger['id']}")
    await team.api.delete(f"/api/keys/{key['id']}")
    changes = await team.items("/api/changes", limit=6)

    assert [(each["user_name"], each["action"], each["kind"], each["fields"]) for each in changes[::-1]] == [
        ("tests", "created", "key", {"role": {"before": None, "after": "admin"}}),
        ("Pat", "changed", "connection", {"api_token": {"before": "(secret)", "after": "(secret)"}}),
        ("Pat", "changed", "repository", {"require_approval": {"before": False, "after": True}}),
        ("Pat", "changed", "option", {"monthly_budget_usd": {"before": None, "after": 50}}),
        ("Pat", "deleted", "trigger", {}),
        ("tests", "revoked", "key", {}),
    ]
    everything = (await team.api.get("/api/changes")).text
    secrets = (key["key"], "a-newer-token", team.jira.token, team.connection["webhook_secret"])
    assert [each for each in secrets if each in everything] == []
    assert {each["kind"] for each in await team.items("/api/changes", kind="key")} == {"key"}
