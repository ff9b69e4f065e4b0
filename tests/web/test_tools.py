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
    await tab.is_sound()
    assert await desk.agent_names() == ["Billing"]

    await tab.press("Allow")
    await tab.sees("Gone.")
    await expect(tab.main.locator("blockquote")).to_be_visible()
    assert await desk.agent_names() == []


async def test_a_tool_server_is_added_permitted_and_given_to_an_agent(tab, one_team, notes):  # noqa: F811
    await tab.fill("/setup/tools/new", name="notes", url=notes.url, headers=f"X-Token: {TOKEN}")
    await tab.press("Save")
    async with tab.page.expect_response("**/api/tool-servers/*") as saving:
        await tab.sees("notes__read_notes")
        await tab.field("notes__read_notes").select_option("read")
    assert (await (await saving.value).json())["permissions"]["notes__read_notes"] == "read"

    await tab.fill("/setup/agents/new", name="Cook", description="Meals")
    await tab.main.locator("[value=notes]").check()
    await tab.is_sound()
    await tab.press("Save")
    await tab.sees("Saved.")
    assert (await one_team.items("/api/agents"))[-1]["tools"] == ["notes"]
