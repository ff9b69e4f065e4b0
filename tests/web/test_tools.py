from playwright.async_api import expect

from tests.actions.conftest import desk, notes  # noqa: F401
from tests.actions.desk import call
from tests.actions.notes_server import TOKEN
from tests.web.browser import MARKUP


async def test_cited_passages_and_a_confirmation_appear_in_place(tab, desk):  # noqa: F811
    await desk.team.post("/api/documents/text", name="handbook.md", content=f"Leave is 25 days. {MARKUP}")
    doomed = await desk.agent()
    desk.replies = [call("search_knowledge", query="leave"), call("delete_agent", agent_id=doomed), "Gone."]
    await tab.page.goto("/")
    await tab.say("Look up leave, then delete the agent Billing")
    await tab.sees("Allow this?")
    await tab.page.reload()
    await tab.main.locator(".passage summary", has_text="handbook.md").click()
    await expect(tab.main.locator("blockquote")).to_contain_text("Leave is 25 days.")
    await tab.enter(content="Hello?")
    await tab.sees("waiting for you to allow or decline")
    await tab.is_sound()
    assert await desk.agent_names() == ["Billing"]

    await tab.press("Allow")
    await tab.sees("Gone.")
    await expect(tab.main.locator("blockquote")).to_be_visible()
    assert await desk.agent_names() == []


async def test_a_tool_server_is_added_permitted_changed_and_given_to_an_agent(keyboard_tab, one_team, notes):  # noqa: F811
    tab, keyboard_tab.expected = keyboard_tab, ["422", "502", "ERR_INTERNET_DISCONNECTED"]
    await tab.fill("/setup/tools/new", name="My notes", url=notes.url, headers="X-Token")
    await tab.press("Save")
    await tab.is_told(tab.field("headers"), "NAME=value")
    await tab.enter(headers=f"X-Token: {TOKEN}\nX-Old=1")
    await tab.press("Save")
    await tab.is_told(tab.field("name"), "Must be one word")
    await tab.enter(name="notes")
    await tab.press("Save")
    await tab.sees("notes__read_notes")
    path = f"/api/tool-servers/{tab.page.url.rpartition('/')[2]}"

    await tab.page.context.set_offline(True)
    await tab.enter(notes__read_notes="Write")
    await tab.sees("The change failed")
    await expect(tab.field("notes__read_notes")).to_have_value("destructive")
    assert await tab.text("Saved.").count() == 0
    await tab.page.context.set_offline(False)
    await tab.enter(notes__read_notes="Read")
    await tab.sees("Saved.")
    await expect(tab.field("notes__read_notes")).to_have_value("read")

    await tab.follow("Change its secrets")
    await tab.enter(headers="x-token=wrong")
    assert TOKEN not in await tab.page.content()
    await tab.press("Save")
    await tab.sees("refused the credentials")
    await tab.enter(headers="")
    await tab.activate(tab.main.get_by_label("Remove the stored X-Old"))
    await tab.is_sound()
    await tab.press("Save")
    await tab.sees("Saved.")
    server = await one_team.get(path)
    assert (server["config"]["headers"], server["permissions"]["notes__read_notes"]) == (["X-Token"], "read")

    await tab.fill("/setup/agents/new", name="Cook", description="Meals")
    await tab.activate(tab.main.locator("[value=notes]"))
    await tab.is_sound()
    await tab.press("Save")
    await tab.sees("Saved.")
    assert (await one_team.items("/api/agents"))[-1]["tools"] == ["notes"]
