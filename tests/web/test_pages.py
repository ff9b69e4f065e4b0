from playwright.async_api import expect


async def test_a_polled_page_says_when_it_is_out_of_date_and_recovers(keyboard_tab, office):
    tab, keyboard_tab.expected = keyboard_tab, ["429", "ERR_INTERNET_DISCONNECTED"]
    await tab.page.clock.install()
    await tab.page.goto("/runs/recipes")
    refusal = {"status": 429, "json": {"detail": "Too many calls."}, "headers": {"Retry-After": "600"}}
    await tab.page.route("**/runs/recipes", lambda route: route.fulfill(**refusal), times=1)
    await tab.page.clock.fast_forward(3000)
    await tab.sees("This page is out of date. Too many calls.")
    await tab.is_sound()

    steps = [{"agent_id": office.billing, "prompt": "Read"}]
    recipe = await office.team.post("/api/workflows", name="Trip", steps=steps)
    await office.team.chat("Lisbon", workflow_id=recipe["id"])
    await tab.page.clock.fast_forward(600_000)
    await tab.sees("Lisbon")
    await expect(tab.page.locator("#stale")).to_be_hidden()

    await tab.page.context.set_offline(True)
    await tab.page.clock.fast_forward(3000)
    await tab.sees("may be out of date")
    await office.team.chat("Porto", workflow_id=recipe["id"])
    await tab.page.context.set_offline(False)
    await tab.page.clock.fast_forward(3000)
    await tab.sees("Porto")
    await expect(tab.page.locator("#offline")).to_be_hidden()


async def test_the_record_of_changes_is_filtered(keyboard_tab, one_team):
    await one_team.post("/api/keys", name="Laptop")
    await keyboard_tab.fill("/setup/changes", kind="Connection")
    await keyboard_tab.page.wait_for_url("**/changes?kind=connection")

    await expect(keyboard_tab.main.locator("tbody")).not_to_contain_text("Laptop")
    await keyboard_tab.is_sound()
