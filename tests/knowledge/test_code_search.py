from datetime import UTC, datetime

from turnout.code.git import Remote


async def test_code_is_found_on_the_base_branch_as_it_is_now(one_team):
    async def search(query, **options):
        return (await one_team.post("/api/code/search", query=query, **options))["items"]

    best = (await search("where is a bill split between people?"))[0]
    assert (best["repository"], best["path"], best["symbol"]) == (
        "acme/billing",
        "billing/shares.py",
        "split_evenly",
    )
    assert (await search("with_tax", repository="Billing"))[0]["text"].startswith("def with_tax")
    assert {each["path"] for each in await search("split_evenly", mode="references")} == {
        "tests/test_shares.py"
    }
    assert await search("VAT_RATE", mode="text") == []

    remote = Remote(str(one_team.world.repository))
    async with remote.checkout(await remote.head_of("main")) as checkout:
        (checkout.path / "rates.py").write_text("\nVAT_RATE = 20\n")
        await checkout.git("add", "rates.py")
        patch = await checkout.git("diff", "--cached")
        commit = await checkout.commit(patch.decode(), "Add a rate", at=datetime.now(UTC))
        await checkout.push("develop")
    (repository,) = await one_team.items("/api/repositories")
    await one_team.api.patch(f"/api/repositories/{repository['id']}/options", json={"base_branch": "develop"})
    (found,) = await search("VAT_RATE", mode="text")
    assert (found["commit"], found["start_line"], found["text"]) == (commit, 2, "VAT_RATE = 20")


async def test_a_missing_repository_costs_only_its_own_matches(one_team):
    await one_team.post("/api/repositories", full_name="acme/gone", project_key="OLD")
    found = await one_team.post("/api/code/search", query="format_cents")
    assert found["items"][0]["path"] == "billing/money.py"
    assert found["warnings"][0].startswith("acme/gone: ")
    unknown = await one_team.api.post("/api/code/search", json={"query": "x", "repository": "other/repo"})
    assert (unknown.status_code, "acme/billing" in unknown.json()["detail"]) == (404, True)
