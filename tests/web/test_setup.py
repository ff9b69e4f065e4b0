from playwright.async_api import expect

from cli.demo import project
from cli.standins.server import Reply
from tests.web.browser import MARKUP, PHONE, KeyboardTab


async def test_a_newcomers_mistakes_show_where_they_are_made(browser, on_sqlite, tmp_path):
    async with (
        on_sqlite.team(tmp_path, connect=False) as team,
        KeyboardTab.opened(browser, on_sqlite.url, team.key) as tab,
    ):
        jira, github, tab.expected = team.jira, team.github, ["422", "404"]
        jira.project().issue_types += (MARKUP,)

        async def save(*, gives_secret=False):
            await tab.press("Save")
            if gives_secret:
                await tab.sees("Copy the webhook secret now")
                await tab.press("Done")
            await tab.sees("Saved.")

        async def offers(name, value):
            await expect(tab.page.locator(f"#choices-{name} option[value='{value}']")).to_be_attached()

        await tab.fill("/setup/connections/new/jira", base_url="nowhere", api_token=jira.token)
        await tab.press("Save")
        await tab.is_told(tab.field("base_url"), "web address")
        await tab.enter(base_url=f"{jira.url}/jira/software/projects/PILOT/boards/7?view=detail")
        await save(gives_secret=True)
        await tab.sees("only with its owner's email")
        await tab.is_sound()
        await tab.follow("Jira")
        await tab.enter(email=jira.email)
        assert jira.token not in await tab.page.content()
        await save()
        await tab.sees(f"Signed in to {jira.url} as")
        await tab.follow("Webhook")
        await tab.sees("Polling needs no public address")
        await tab.enter(public_url="https://turnout.example")
        await tab.press("Register webhook")
        await tab.sees("It now delivers to https://turnout.example/api/jira/webhook/")

        await team.post("/api/connections", kind="github", base_url=github.url, token=github.token)
        jira.refuse("GET", ".*/project/search", Reply(403, {"errorMessages": ["Not today"]}))
        await tab.fill(
            "/setup/repositories/new", full_name=f"{github.url}/acme/billing.git", project_key="pilot"
        )
        await offers("full_name", project.NAME)
        await offers("project_key", project.NAME)
        await tab.sees(f"Jira ({jira.url}) is left out.")
        await tab.sees("Not today")
        jira.behave()
        jira.remove_way_to("In Review")
        await save()
        await tab.sees("has no status In Review")
        await tab.is_sound()

        place = {"connection_id": f"Jira ({jira.url})", "workflow_id": "Jira Bug Triage"}
        await tab.fill("/setup/triggers/new", project_key="PILT", **place)
        await offers("project_key", "PILOT")
        await tab.sees("Nothing to pick from")
        await save()
        await tab.sees("Jira could not read the project PILT")
        await tab.page.goto("/setup")
        for text in ("has no status In Review", "Jira could not read the project PILT", "2 of 5"):
            await tab.sees(text)
        await tab.is_sound()

        await tab.follow("Add a trigger")
        await tab.press("Delete the trigger of PILT", confirm=True)
        await tab.sees("No triggers yet")
        await tab.fill("/setup/triggers/new", project_key="PILOT", issue_types="Bug, Task", **place)
        await tab.press("Story")
        await tab.is_sound()
        await save()
        await tab.sees("Pilot can be read")
        await tab.is_sound()
        (trigger,), (repository,) = await team.items("/api/triggers"), await team.items("/api/repositories")
        assert trigger["issue_types"] == ["Bug", "Task", "Story"]
        await tab.fill(f"/setup/repositories/{repository['id']}", review_status="")
        await offers("review_status", "In Progress")
        await save()
        await expect(tab.main.locator("[data-label='Review status']")).to_have_text("None")
        await tab.page.goto("/setup")
        await tab.sees("4 of 5")


async def test_a_stored_key_is_removed_on_its_page(keyboard_tab, one_team):
    tab, id = keyboard_tab, (await one_team.get("/api/model"))["connection_id"]
    await tab.page.goto(f"/setup/connections/{id}")
    await tab.activate(tab.main.get_by_label("Remove the stored API key"))
    await tab.press("Save")
    await tab.sees("Does not work")  # this server wants one
    assert [
        each["stored_secrets"] for each in await one_team.items("/api/connections") if each["id"] == id
    ] == [[]]


async def test_a_form_changes_only_what_was_changed_in_it(tab, one_team):
    (repository,) = await one_team.items("/api/repositories")
    await tab.fill(f"/setup/repositories/{repository['id']}", max_open_pulls="3")
    await one_team.api.patch(f"/api/repositories/{repository['id']}/options", json={"skip_ci": True})
    await tab.press("Add a project")
    await tab.field("test").fill("pytest")
    await tab.field("env").fill("TZ=UTC")
    await tab.is_sound()
    await tab.press("Save")
    await tab.sees("Saved.")

    options = (await one_team.items("/api/repositories"))[0]["options"]
    assert (options["max_open_pulls"], options["skip_ci"]) == (3, True)
    assert [(each["test"], each["env"]) for each in options["projects"]] == [("pytest", {"TZ": "UTC"})]

    await tab.fill(
        f"/setup/repositories/{repository['id']}/registry", url="https://pypi.test", token="open-sesame"
    )
    await tab.press("Save")
    await tab.sees("Saved.")
    stored = await one_team.services.repositories.registry_token(
        one_team.caller.workspace_id, repository["id"]
    )
    assert stored.token == "open-sesame"


async def test_an_agent_a_recipe_a_document_and_a_key_are_made_on_a_phone(tab, one_team):
    await tab.page.set_viewport_size(PHONE)
    await tab.fill("/setup/agents/new", name=MARKUP, description="Invoices", examples="One\n\nTwo")
    await tab.press("Save")
    await tab.sees("Saved.")
    await tab.is_sound()
    assert (await one_team.items("/api/agents"))[-1]["examples"] == ["One", "Two"]

    await tab.fill("/setup/recipes/new", agent_id=MARKUP, prompt="Sum up {{input}}")
    await tab.field("name").first.fill("Summary")
    await tab.press("Save")
    await tab.sees("Saved.")
    assert (await one_team.items("/api/workflows"))[-1]["steps"][0]["prompt"] == "Sum up {{input}}"

    await tab.page.goto("/setup/documents")
    await tab.field("file").set_input_files(
        {"name": "a.md", "mimeType": "text/plain", "buffer": b"Leave: 25."}
    )
    await tab.press("Upload")
    await tab.press("Delete a.md", confirm=True)
    await tab.sees("No documents yet")

    await tab.fill("/setup/keys/new", name="Laptop")
    await tab.press("Save")
    await expect(tab.page.locator("#secret code")).to_contain_text("turnout_")
    key = await tab.page.locator("#secret code").inner_text()
    await tab.press("Done")
    await tab.sees("Laptop")
    assert key not in await tab.page.content()
    await tab.press("Menu")
    await tab.press("Switch between light and dark")
    await expect(tab.page.locator("html")).to_have_css("color-scheme", "dark")
    await tab.is_sound()


async def test_an_admin_replaces_a_secret_reads_of_it_and_ends_a_session(tab, one_team):
    await tab.fill(f"/setup/connections/{one_team.connection['id']}", webhook_secret="a-newer-secret")
    await tab.press("Save")
    await tab.sees("Jira has not been given the new webhook secret")
    await tab.press("OK")
    await tab.sees("Saved.")
    for page, text in {
        "changes": "Webhook secret: replaced",
        "people": "Nobody yet",
        "sessions": "This browser",
    }.items():
        await tab.page.goto(f"/setup/{page}")
        await tab.sees(text)
        await tab.is_sound()
    tab.expected = ["401"]
    await tab.press("End", confirm=True)
    await expect(tab.page.locator("#expired")).to_be_visible()


async def test_a_connection_that_is_left_alone_says_so(tab, one_team):
    one_team.jira.refuse("GET", ".*", Reply(429, headers={"Retry-After": "600"}))
    await one_team.post(f"/api/connections/{one_team.connection['id']}/test")

    await tab.page.goto("/setup/connections")

    await tab.sees("Paused until")
    await tab.sees("Jira is limiting requests")
    await tab.is_sound()
