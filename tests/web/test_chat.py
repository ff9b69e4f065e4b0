import threading

import pytest
from playwright.async_api import expect

from tests.web.browser import MARKUP, PHONE, Tab


@pytest.fixture
def go_on(office):
    """The model stops after three words of a reply, until this is set."""
    event = threading.Event()

    def pause(request, serve):
        def chunks(whole):
            yield from whole[:4]
            event.wait(60)
            yield from whole[4:]

        reply = serve()
        reply.chunks = chunks(reply.chunks)
        return reply

    office.reply = lambda messages: "The **first** half, and then the rest."
    office.team.model.interfere("POST", ".*", pause, when=lambda request: request.json.get("stream"))
    yield event
    event.set()


async def test_a_reply_shows_its_route_and_another_agent_corrects_it(tab, office):
    await tab.page.goto("/")
    await expect(tab.field("target").locator("option").first).to_have_text("Auto")
    await tab.say("Where is my invoice?")
    await tab.sees("Billing heard: Where is my invoice?")
    await tab.text("Routed to: Billing (confidence: 0.90)").click()
    await tab.sees("It fits.")

    await tab.field("target").select_option(label="Travel")
    await tab.sees("should have gone to Travel")
    await tab.sees("now goes to Travel for you")
    assert (await office.team.items("/api/routing/decisions"))[0]["corrected_agent_id"] == office.travel
    await tab.is_sound()
    await tab.press("Undo")
    await tab.sees("withdrawn")
    assert not (await office.team.items("/api/routing/decisions"))[0]["was_corrected"]
    await expect(tab.field("target")).to_have_value("")

    await tab.field("target").select_option(label="Travel")
    await tab.sees("should have gone to Travel")
    await tab.page.reload()
    await expect(tab.field("target")).to_have_value(f"agent:{office.travel}")
    await tab.say("Another invoice")
    await tab.sees("Travel heard: Another invoice")
    await tab.page.reload()
    await expect(tab.field("target")).to_have_value(f"agent:{office.travel}")
    await tab.page.locator(".sidebar-list li").hover()
    await tab.press("Delete “Where is my invoice?”", confirm=True)
    await tab.sees("What do you need?")
    assert await office.team.items("/api/conversations") == []


async def test_the_picker_is_used_with_arrow_keys_and_keeps_up_with_the_agents(keyboard_tab, office):
    tab, posts = keyboard_tab, []
    tab.page.on("request", lambda request: "corrections" in request.url and posts.append(request.method))
    await tab.page.goto("/")
    await tab.say("Where is my invoice?")
    await tab.sees("Billing heard: Where is my invoice?")
    picker = tab.field("target")
    await tab.reach(picker)
    for key in ["ArrowDown"] * 3 + ["ArrowUp"] * 3 + ["Tab", "Shift+Tab", "ArrowDown", "Escape"]:
        await tab.page.keyboard.press(key)
    await expect(picker).to_have_value("")

    tab.expected = ["ERR_FAILED"]
    await tab.page.route("**/corrections", lambda route: route.abort(), times=1)
    await tab.enter(target="Travel")
    await tab.sees("The correction failed")
    await expect(picker).to_have_value("")

    await tab.reach(picker)
    for key in ["ArrowDown"] * 3 + ["Enter"]:
        await tab.page.keyboard.press(key)
    await tab.sees("should have gone to Travel")
    assert posts == ["POST", "POST"]
    await tab.is_sound()

    await tab.enter(target="Auto")
    await tab.say("Where is my invoice?")
    await tab.sees("Travel heard: Where is my invoice?")

    legal = await office.team.post("/api/agents", name="Legal", description="Contracts")
    await tab.reach(picker)
    await expect(picker).to_contain_text("Legal")
    await tab.enter(target="Legal")
    await tab.sees("should have gone to Legal")
    await office.team.api.delete(f"/api/agents/{legal['id']}")
    await tab.reach(picker)
    await tab.sees("has been deleted")
    await expect(picker).to_have_value("")


async def test_seven_tabs_with_replies_under_way_all_work_and_say_what_they_wait_for(tab, go_on):
    await tab.page.goto("/")
    await tab.say("My invoice")
    await tab.sees("Waiting for the model to go on")
    tabs = [tab, *[Tab(await tab.page.context.new_page()) for _ in range(6)]]
    for other in tabs[1:]:
        await other.page.goto(tab.page.url)
        await other.sees("The first half,")
    await tab.enter(content="And another")
    await tab.page.keyboard.press("Enter")
    await tab.sees("Not sent yet. The last message is still being answered")
    assert "the rest" not in await tabs[-1].main.inner_text()
    go_on.set()

    for each in tabs:
        await each.sees("and then the rest.")
    await expect(tab.field("content")).to_have_value("And another")


async def test_a_reload_in_mid_reply_loses_nothing(tab, go_on):
    await tab.page.goto("/")
    await tab.say("My invoice")
    await expect(tab.main.locator(".prose strong")).to_have_text("first")
    await tab.field("content").fill("A draft")
    await tab.page.reload()
    await tab.sees("The first half,")
    go_on.set()

    await expect(tab.main.locator(".prose")).to_have_text("The first half, and then the rest.")
    await expect(tab.field("content")).to_have_value("A draft")


async def test_a_draft_is_not_shown_to_the_next_person_in_the_tab(tab, one_team):
    await tab.fill("/", content="A private draft")
    await tab.page.reload()
    await expect(tab.field("content")).to_have_value("A private draft")
    await tab.press("Sign out")
    await tab.sees("Sign in to Turnout")
    await tab.field("key").fill(await one_team.member())
    await tab.press("Sign in")

    await tab.sees("What do you need?")
    await expect(tab.field("content")).to_have_value("")


async def test_stop_keeps_what_was_said(tab, go_on):
    await tab.page.goto("/")
    await tab.say("My invoice")
    await tab.sees("half,")
    await tab.press("Stop")

    await tab.sees("Stopped.")
    await expect(tab.main.locator(".prose")).to_have_text("The first half,")
    await expect(tab.button("Send")).to_be_visible()


async def test_markup_stays_text_and_a_reply_loads_no_image(tab, office):
    picture = f"{office.team.model.url}/pixel.png"
    office.reply = lambda messages: f"{MARKUP}\n\n![pixel]({picture}) [run](javascript:alert(1)) {'x' * 200}"
    await office.team.api.patch(f"/api/agents/{office.billing}", json={"name": MARKUP})
    await tab.page.set_viewport_size(PHONE)
    await tab.page.emulate_media(color_scheme="dark")
    await tab.page.goto("/")
    await tab.say(f"invoice {MARKUP}")

    await expect(tab.main.locator(".prose")).to_contain_text(MARKUP)
    await expect(tab.main.locator("img")).to_have_count(0)
    await expect(tab.main.locator(".prose a")).to_have_text(["pixel"])
    await tab.is_sound()


async def test_a_lost_connection_and_an_ended_sign_in_keep_the_message(tab, office):
    tab.expected = ["ERR_INTERNET_DISCONNECTED", "401"]
    context = tab.page.context
    await tab.page.goto("/")
    await context.set_offline(True)
    await tab.say("My invoice")
    await tab.sees("The connection is lost")

    await office.team.services.authenticator.sessions.end((await context.cookies())[0]["value"])
    await context.set_offline(False)
    async with context.expect_page() as opening:
        await tab.text("Sign in again").click()
    other = await opening.value
    await other.wait_for_load_state()
    await other.get_by_label("API key").fill(office.team.key)
    await other.keyboard.press("Enter")
    await expect(tab.page.locator("#expired")).to_be_hidden()

    await tab.press("Send")
    await tab.sees("Billing heard: My invoice")


async def test_a_recipe_shows_its_steps_and_a_failure_says_why_and_is_tried_again(keyboard_tab, office):
    tab = keyboard_tab
    steps = [{"agent_id": each, "prompt": "Do {{previous}}"} for each in (office.billing, office.travel)]
    await office.team.post("/api/workflows", name="Trip", steps=steps)
    await tab.page.goto("/")
    await tab.enter(target="Trip")
    await tab.say("Lisbon")
    await expect(tab.main.locator(".marker.done")).to_have_count(2)

    await tab.page.reload()
    await expect(tab.field("target").locator("option:checked")).to_have_text("Trip")

    office.team.model.has_quota = False
    await tab.say("Porto")
    await tab.sees("quota")
    await tab.is_sound()
    office.team.model.has_quota = True
    await tab.press("Try again")
    await tab.sees("Travel heard: Do Billing heard: Do Porto")
    await tab.page.goto("/runs/recipes")
    await tab.follow("Lisbon")
    await tab.sees("Travel heard: Do Billing heard")
    await tab.is_sound()

    office.team.model.has_quota = False
    failed = (await office.send("Faro", agent_id=office.travel))["request_id"]
    await tab.page.goto(f"/requests/{failed}")
    await tab.sees("quota")
    office.team.model.has_quota = True
    await tab.press("Try again")
    await tab.sees("Travel heard: Faro")


async def test_a_message_whose_answer_was_lost_is_not_stored_twice(tab, office):
    async def lose_answer(route):
        await route.fetch()
        await route.abort()

    tab.expected = ["ERR_FAILED"]
    await tab.page.route("**/api/chat", lose_answer, times=1)
    await tab.page.goto("/")
    await tab.say("An invoice")
    await tab.sees("could not be reached")
    await tab.page.reload()
    await tab.press("Send")
    await tab.sees("Billing heard: An invoice")

    assert len(await office.team.items("/api/requests")) == 1
