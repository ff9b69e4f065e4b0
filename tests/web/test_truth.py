"""Pages say what is so, and offer the next step."""

from playwright.async_api import expect

from cli.demo import project
from cli.standins.server import Reply
from tests.office import Office
from tests.sprint.test_platform import fill_sprint
from tests.triage.checks import configure
from tests.web.browser import MARKUP
from turnout.triage.records import Step


async def test_a_figure_leads_to_the_rows_that_it_counts(each_tab, office):
    tab, team = each_tab, office.team
    await team.post(
        "/api/routing/rules", intent_keywords=[f"refund {MARKUP}"], target_agent_id=office.billing
    )
    await team.post("/api/routing/rules", source_pattern="chat*", target_agent_id=office.travel, priority=9)
    for message in (f"A refund {MARKUP}", "Something for nobody"):
        await office.send(message)
    story = await team.deliver(team.jira.add_issue("A new page", issue_type="Story"))
    await team.request(story.json()["request_id"])

    await tab.fill("/routing", content="Anything")
    await tab.press("Try")
    await tab.sees("Travel (confidence")
    await tab.sees("50% (1 of 2 left to the router)")
    await tab.sees("Not counted: 1 ignored ticket")
    await tab.is_sound()
    await tab.follow("Model")
    await expect(tab.main.locator("td.main > a")).to_have_text(["Something for nobody"])

    await tab.page.goto("/routing/rules")
    await expect(tab.main.locator("td.main")).to_have_text(
        ["A message that comes from Chat", f'A message that says "refund {MARKUP}"']
    )
    await tab.is_sound()


async def test_a_failed_sprint_and_a_failed_recipe_say_so_and_are_retried(keyboard_tab, one_team):
    tab, team = keyboard_tab, one_team
    sure, _ = fill_sprint(team.jira)
    for method in ("GET", "POST"):
        team.jira.refuse(method, ".*/search.*", Reply(400, {"errorMessages": ["Not now"]}))
    sprint = await team.post("/api/sprints", sprint="Sprint 12", threshold=0.5)
    await tab.page.goto(f"/runs/sprints/{sprint['id']}")
    await tab.sees("The sprint was not routed")
    team.jira.behave()
    team.jira.refuse("PUT", ".*", Reply(403, {"errorMessages": [f"Locked {MARKUP}"]}))
    await tab.press("Try again")
    await tab.press("Write labels", confirm=True)
    await tab.sees(f"Jira refused 1 of 1 labels: {sure.key}")
    await expect(tab.main.locator(".badge.good")).to_have_count(0)
    await tab.is_sound()
    team.jira.behave()
    await tab.press("Write the labels again")
    await tab.sees("1 changed")
    await expect(tab.main.locator("header .badge")).to_have_text("Succeeded")

    office = await Office.of(team)
    steps = [{"agent_id": office.billing, "prompt": prompt} for prompt in ("One", "Two")]
    recipe = await team.post("/api/workflows", name="Both", steps=steps)
    team.model.interfere(
        "POST", ".*", lambda *_: Reply(400, {"error": "No"}), when=lambda r: b"Two" in r.body
    )
    await team.request((await office.send("Go", workflow_id=recipe["id"]))["request_id"])
    await tab.page.goto("/runs/recipes")
    await tab.sees("1 of 2")
    await tab.is_sound()
    team.model.behave()
    await tab.press("Retry")
    await tab.sees("2 of 2")


async def test_each_ending_of_a_triage_offers_its_next_step(keyboard_tab, one_team):
    tab, team = keyboard_tab, one_team
    await configure(team, require_approval=True)
    issue, run_id = await team.report()
    await tab.page.goto(f"/runs/{run_id}")
    await tab.press("Reject…")
    await tab.enter(note=f"Wrong file {MARKUP}")
    await tab.press("Reject")
    await expect(tab.main.locator("#ending")).to_contain_text(f"Wrong file {MARKUP}")
    await tab.page.reload()  # the ticket is unfolded only on a page that loaded before the plan
    await tab.activate(tab.text("The ticket, as it was read"))
    await tab.sees(issue.comments[0].body)
    await tab.sees(f"Attachment {next(iter(project.attachments()))}")
    await tab.is_sound()

    await configure(team, require_approval=False)
    team.world.refuse(Step.UPDATE)
    await tab.press("Try again with a hint…")
    await tab.enter(hint="Look at the shares")
    await tab.press("Rerun")
    await expect(tab.main.locator("header .badge")).to_have_text(
        ["Failed", "Not tested", "Pull request kept"]
    )
    await tab.is_sound()
    team.jira.behave()
    await tab.press("Update the ticket")
    await tab.sees("Kept #1")
    await expect(tab.main.locator("header .badge").first).to_have_text("Succeeded")
    assert (issue.status, len(team.pulls())) == ("In Review", 1)

    await tab.page.goto("/runs/outcomes")
    await tab.sees("0 merged, 0 closed, 1 waiting")
    await tab.is_sound()
    await tab.follow("Declined")
    await tab.activate(tab.main.locator("td.main > a"))
    await expect(tab.main.get_by_role("link", name="See the next attempt")).to_be_visible()
    await tab.page.goto(f"/requests/{(await team.get(f'/api/runs/{run_id}'))['request_id']}")
    await expect(tab.main.locator("h1 .badge")).to_have_text("Declined")
