from playwright.async_api import expect

from tests.sandboxes import sandbox  # noqa: F401
from tests.triage.following.conftest import draft_of
from tests.web.browser import MARKUP, PHONE


async def test_a_triage_is_cancelled_rerun_approved_and_watched_to_its_end(tab, one_team, sandbox):  # noqa: F811
    (repository,) = await one_team.items("/api/repositories")
    options = {"require_approval": True, "run_tests": True}
    await one_team.api.patch(f"/api/repositories/{repository['id']}/options", json=options)
    issue = one_team.world.report_bug()
    issue.summary += f" {MARKUP}"
    await tab.fill("/runs/new", issue_key=issue.key)
    await tab.press("Start")
    await tab.sees("The plan waits for approval")
    await tab.press("Cancel run", confirm=True)
    await tab.sees("Cancelled at")
    await tab.is_sound()

    await tab.press("Rerun…")
    await tab.field("hint").fill("Mind the remainder")
    await tab.press("Rerun")
    await tab.press("Approve")
    await expect(tab.main.locator(".marker.done")).to_have_count(6)
    await expect(tab.main.locator(".diff")).to_contain_text("+    share, remainder = divmod")
    await tab.text("Output without the fix").click()
    await expect(tab.main.locator("#tests pre").first).to_contain_text("test_no_cent_is_lost")
    run = await one_team.get(f"/api/runs/{tab.page.url.rpartition('/')[2]}")
    assert (run["attempt"], run["hint"]) == (2, "Mind the remainder")
    for name, url in {"Ticket": run["ticket"]["url"], "Pull request #1": run["pull_request"]["url"]}.items():
        await expect(tab.main.get_by_role("link", name=name)).to_have_attribute("href", url)
    await tab.page.set_viewport_size(PHONE)
    await tab.is_sound()

    await tab.page.goto("/runs")
    await tab.field("status").select_option("cancelled")
    await expect(tab.main.locator("tbody .badge")).to_have_text(["Cancelled"])
    await tab.is_sound()


async def test_a_flagged_sprint_ticket_is_settled(tab, one_team):
    sprint = await one_team.post("/api/sprints", tickets=[{"id": "A-1", "summary": MARKUP}])
    await tab.page.goto("/runs/sprints")
    await tab.main.get_by_role("link", name="1 given").click()
    await tab.sees("1 flagged")
    await tab.field("agent").select_option(label="Backend")

    await tab.sees("0 flagged")
    assert (await one_team.get(f"/api/sprints/{sprint['id']}"))["settled"] == {"A-1": "backend-coding-agent"}
    await tab.is_sound()
    await tab.main.get_by_role("link", name="A-1").click()
    await tab.sees("A person then gave it to")


async def test_a_revision_shows_with_its_cause_diff_and_cost_and_following_can_be_stopped(tab, one_team):
    draft = await draft_of(one_team)
    await tab.page.goto(f"/runs/{draft.run['id']}")
    await tab.press("Rerun…")
    await tab.field("hint").fill(f"Say who pays {MARKUP}")
    await tab.press("Rerun")
    revision = tab.main.locator("#revision-1")
    await expect(revision.locator("h2 .badge")).to_have_text("Pushed")
    for words in (
        f"Say who pays {MARKUP}",
        "The first payers take the odd cents",
        "1 model call",
        "Not tested",
    ):
        await expect(revision).to_contain_text(words)
    await tab.press("Stop following")
    await tab.sees("told to stop")
    await tab.page.set_viewport_size(PHONE)
    await tab.is_sound()
