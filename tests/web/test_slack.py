import json

from cli.standins.slack.server import SlackStandIn
from tests.slack import MENTION, Slack
from tests.web.browser import MARKUP, PHONE


async def test_slack_is_connected_and_a_guest_let_in_through_the_pages(tab, office):
    team = office.team
    with SlackStandIn() as server:
        await tab.page.goto("/setup")
        await tab.page.get_by_role("link", name="Connect Slack").click()
        assert json.loads(await tab.main.locator("pre").inner_text())["settings"]["socket_mode_enabled"]

        given = {name: value for name, value in server.connection().items() if name != "kind"}
        await tab.fill("/setup/connections/new/slack", **given)
        await tab.press("Save")
        await tab.sees("Signed in to Acme as @turnout")
        connection = (await team.items("/api/connections"))[-1]
        for_events = json.loads(await tab.main.locator("details pre").text_content())["settings"]
        assert for_events["interactivity"]["request_url"] == connection["webhook_url"]
        await tab.page.set_viewport_size(PHONE)
        await tab.is_sound()

        slack, guest = Slack(team, server, connection), server.add_user(MARKUP, is_restricted=True)
        await slack.write(guest, f"{MENTION} an invoice")
        await slack.settled()
        await tab.page.goto("/setup/people")
        await tab.sees("Guest in Slack")
        await tab.press("Let in")
        await tab.press("Let approve")
        await tab.sees("Approves plans")
        await tab.is_sound()
        assert "Billing heard" in (await slack.ask(guest, "an invoice")).shown

        server.bot_token = "xoxb-2-another"
        for page in ("/setup/slack", "/setup"):
            await tab.page.goto(page)
            await tab.sees("Slack does not take the bot token")
