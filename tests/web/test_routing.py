from playwright.async_api import expect

from tests.web.browser import MARKUP


async def test_a_rule_is_made_tried_charted_and_corrected(tab, office):
    await tab.fill("/routing/rules/new", intent_keywords="refund\nmoney back", target_agent_id="Billing")
    await tab.press("Save")
    await tab.sees("money back")
    for message in (f"A refund {MARKUP}", "My flight"):
        await office.send(message)

    await tab.page.goto("/routing")
    await expect(tab.main.locator(".chart strong").first).to_have_text("50%")
    await tab.fill("/routing?by=weeks", content="I want my money back")
    await tab.press("Try")
    await expect(tab.main.locator("#tried")).to_contain_text("Billing (confidence")
    await tab.is_sound()

    await tab.main.get_by_role("link", name="Rule", exact=True).click()
    await tab.page.wait_for_url("**/decisions?tier=rule")
    await tab.field("correct_agent_id").focus()
    await tab.field("correct_agent_id").select_option(label="Travel")
    await expect(tab.button("Undo")).to_be_visible()
    (corrected,) = await office.team.items("/api/routing/decisions", was_corrected=True)
    assert (corrected["tier"], corrected["corrected_agent_id"]) == ("rule", office.travel)
    await tab.is_sound()


async def test_an_unrouted_request_is_assigned_by_keyboard(tab, office):
    lost = await office.send("Something for nobody")
    await tab.page.goto("/routing/unrouted")
    await tab.is_sound()
    await tab.field("target").focus()
    await tab.page.keyboard.type("Tr")
    await tab.page.keyboard.press("Tab")
    await tab.page.keyboard.press("Enter")

    await tab.sees("Nothing is unrouted")
    assert (await office.team.request(lost["request_id"]))["result"].startswith("Travel heard")
