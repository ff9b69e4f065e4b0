from playwright.async_api import expect

from tests.office import choice
from tests.routing.learning import learning_office, retrained
from tests.web.browser import MARKUP


async def test_a_rule_is_made_tried_charted_and_corrected(tab, office):
    await tab.fill("/routing/rules/new", intent_keywords="refund, money back", target_agent_id="Billing")
    await tab.press("Save")
    await tab.sees("money back")
    for message in (f"A refund {MARKUP}", "My flight"):
        await office.send(message)

    await tab.page.goto("/routing")
    await expect(tab.main.locator(".chart strong").first).to_have_text("50%")
    await tab.fill("/routing?by=weeks", content="I want my money back")
    await tab.press("Try")
    await expect(tab.main.locator("#tried")).to_contain_text("Billing (confidence")
    await office.team.post("/api/routing/rules", source_pattern="chatbot", target_agent_id=office.travel)
    await tab.field("content").fill("Anything else")
    await tab.press("Try")
    await expect(tab.main.locator("#tried")).to_contain_text("Travel (confidence")
    await tab.is_sound()

    await tab.main.get_by_role("link", name="Rule", exact=True).click()
    await tab.page.wait_for_url("**/decisions?tier=rule")
    await tab.field("correct_agent_id").focus()
    await expect(tab.field("correct_agent_id").locator("option")).to_have_text(
        ["Correct to…", "Assistant", "Travel"]
    )
    await tab.field("correct_agent_id").select_option(label="Travel")
    await tab.sees("now goes to Travel for you")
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


async def test_one_click_confirms_or_moves_an_example_in_the_review_queue(tab, one_team, monkeypatch):
    office = await learning_office(one_team)
    monkeypatch.setattr(one_team.services.router._free_tiers, "_audit_share", 1)
    office.route = lambda messages: choice(office.billing)
    for message in (f"Flights, hotels and trains {MARKUP}", "My train booking is lost"):
        await office.send(message)
    await retrained(office)
    await tab.page.goto("/routing/review")
    await tab.is_sound()

    await tab.main.get_by_role("row", name="Flights").get_by_role("button", name="Move to Travel").click()
    await tab.sees("Answered lately")
    await tab.press("Confirm")
    await tab.sees("Nothing to review")
    answered = await one_team.items("/api/routing/review/answered")
    assert [each["agent_id"] for each in answered] == [office.billing, office.travel]
