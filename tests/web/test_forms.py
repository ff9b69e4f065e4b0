from playwright.async_api import expect


async def test_mistakes_stand_beside_their_fields_in_words_and_lists_take_commas(each_tab, office):
    tab, each_tab.expected = each_tab, ["422", "409"]
    await tab.fill("/routing/rules/new", source_pattern="chat|emial", priority="1.5")
    await tab.press("Save")
    await tab.is_told(tab.field("priority"), "Enter a whole number.")
    await tab.enter(priority="1", intent_keywords='refund, chargeback,\n"no, thanks"')
    await tab.press("Save")
    await tab.is_told(tab.field("source_pattern"), "“emial” matches none of")
    await expect(tab.field("source_pattern")).to_be_focused()
    await tab.is_sound()
    await tab.enter(source_pattern="chat|api")
    await tab.press("Save")
    await tab.is_told(tab.field("target_agent_id"), "Choose either “Agent” or “Workflow”.")
    await expect(tab.main.locator("[aria-invalid]")).to_have_count(1)
    await tab.enter(target_agent_id="Travel")
    await tab.press("Save")
    await tab.sees("Saved.")
    (rule,) = await office.team.items("/api/routing/rules")
    assert rule["intent_keywords"] == ["refund", "chargeback", "no, thanks"]

    await tab.fill("/setup/agents/new", name=" ", examples="Hello, is this Legal?\nRead my contract")
    await tab.press("Save")
    await tab.is_told(tab.field("description"), "Fill this in.")
    await expect(tab.field("name")).to_be_focused()
    await tab.enter(name="billing", description="Contracts")
    await tab.press("Save")
    await tab.is_told(tab.field("name"), "An agent named 'billing' exists already.")
    await tab.enter(name="Legal")
    await tab.press("Save")
    await tab.sees("Saved.")
    examples = (await office.team.items("/api/agents"))[-1]["examples"]
    assert examples == ["Hello, is this Legal?", "Read my contract"]


async def test_an_emptied_option_is_not_called_saved_and_a_list_comes_back_as_it_was(keyboard_tab, one_team):
    tab, (repository,) = keyboard_tab, await one_team.items("/api/repositories")
    globs = ["src/*.{js,ts}", "a, b.txt"]
    await one_team.api.patch(f"/api/repositories/{repository['id']}/options", json={"protected_paths": globs})
    await tab.fill(f"/setup/repositories/{repository['id']}", max_revisions="")
    await tab.press("Save")
    await tab.is_told(tab.field("max_revisions"), "This cannot be empty. The default is 10.")
    shown = await tab.field("protected_paths").input_value()
    await tab.enter(max_revisions="4", protected_paths=f"{shown}, docs/*.{{md,txt}}")
    await tab.press("Save")
    await tab.sees("Saved.")

    options = (await one_team.items("/api/repositories"))[0]["options"]
    assert (options["max_revisions"], options["protected_paths"]) == (4, [*globs, "docs/*.{md,txt}"])


async def test_a_database_s_address_is_replaced_and_never_shown(keyboard_tab, one_team, tmp_path):
    tab, keyboard_tab.expected = keyboard_tab, ["422"]
    old, new = (f"sqlite:///{tmp_path}/{name}.db" for name in ("old", "new"))
    id = (await one_team.post("/api/connections", kind="database", url=old))["id"]
    await tab.fill(f"/setup/connections/{id}", url="localhost/shop")
    assert old not in await tab.page.content()
    await tab.press("Save")
    await tab.is_told(tab.field("url"), "Give an address such as postgresql://")
    await tab.enter(url=new)
    await tab.press("Save")
    await tab.page.wait_for_url("**/connections")

    stored = await one_team.services.connections.credentials(one_team.caller.workspace_id, id)
    assert stored.url.get_secret_value() == new


async def test_a_recipe_loses_its_first_step_and_gains_another(keyboard_tab, office):
    tab, keyboard_tab.expected = keyboard_tab, ["422"]
    steps = [{"agent_id": office.billing, "prompt": prompt} for prompt in ("Read", "Check {{step1}}")]
    await office.team.post("/api/workflows", name="C++ review", steps=steps)
    await tab.page.goto("/setup/recipes")
    await tab.follow("C++ review")
    await tab.activate(tab.button("Remove this step").first)
    await expect(tab.button("Add a step")).to_be_focused()
    await tab.press("Add a step")
    await tab.choose(tab.field("agent_id").last, "Travel")
    await tab.type(tab.field("prompt").last, "Sum up {{step2}}")
    await tab.press("Save")
    await tab.is_told(tab.field("prompt").first, "Step 1 uses {{step1}}")
    await tab.is_sound()
    await tab.type(tab.field("prompt").first, "Check {{input}}")
    await tab.press("Save")
    await tab.sees("Saved.")

    saved = (await office.team.items("/api/workflows"))[-1]["steps"]
    assert [each["name"] for each in saved] == ["step2", "step3"]


async def test_names_are_refused_only_if_a_reader_would_confuse_them(office):
    async def status(path, name, **fields):
        return (await office.team.api.post(path, json={"name": name, **fields})).status_code

    steps = [{"agent_id": office.billing, "prompt": "Read"}]
    names = {
        "C++ review": 201,
        "C# review": 201,
        "c++  Review": 409,
        "AUTO": 422,
        "Auto\u200b": 422,
        "\u200b": 422,
    }
    for name, expected in names.items():
        assert await status("/api/workflows", name, steps=steps) == expected, name
        assert await status("/api/agents", name, description="Reviews") == expected, name
    for name in ("Bug triage", "jira bug triage"):
        assert await status("/api/workflows", name, steps=steps) == 409
