from playwright.async_api import expect

from cli.demo import project
from cli.standins.server import Reply
from tests.web.browser import MARKUP, PHONE, Tab


async def test_a_new_workspace_is_connected_through_the_forms(browser, on_sqlite, tmp_path):
    async with (
        on_sqlite.team(tmp_path, connect=False) as team,
        Tab.opened(browser, on_sqlite.url, team.key) as tab,
    ):
        jira, github, tab.expected = team.jira, team.github, ["422"]
        await tab.page.goto("/setup")
        await tab.sees("0 of 5")
        await tab.is_sound()

        await tab.fill("/setup/connections/new/jira", base_url="nowhere", email=jira.email, api_token="wrong")
        await tab.press("Save")
        await expect(tab.field("base_url")).to_have_attribute("aria-invalid", "true")
        await expect(tab.field("email")).to_have_value(jira.email)
        await tab.is_sound()
        await tab.field("base_url").fill(jira.url)
        await tab.press("Save")
        await tab.sees("Copy the webhook secret now")
        secret = await tab.page.locator("#secret code").inner_text()
        await tab.press("Done")
        await tab.sees(f"{on_sqlite.url}/api/jira/webhook/")
        await tab.press("Test")
        await expect(tab.main.locator(".note.bad")).to_be_visible()

        (connection,) = await team.items("/api/connections")
        await tab.fill(f"/setup/connections/{connection['id']}", api_token=jira.token)
        assert secret not in await tab.page.content()
        await tab.press("Save")
        await tab.press("Test")
        await tab.sees("Signed in to")
        await tab.is_sound()

        await tab.fill("/setup/connections/new/github", base_url=github.url, token=github.token)
        await tab.press("Save")
        await tab.sees("Copy the webhook secret now")
        await tab.press("Done")
        await tab.sees(github.url)

        for path, values in {
            "repositories/new": {"full_name": project.NAME, "project_key": "pilot"},
            "triggers/new": {
                "connection_id": f"Jira ({jira.url})",
                "project_key": "PILOT",
                "workflow_id": "Jira Bug Triage",
            },
        }.items():
            await tab.fill(f"/setup/{path}", **values)
            await tab.press("Save")
            await tab.sees("Saved.")
        await tab.page.goto("/setup")
        await tab.sees("4 of 5")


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
