"""`turnout setup` in a terminal, where a person answers its questions."""

import typer

from cli.setup_sites import Sites
from cli.setup_wizard import Wizard
from cli.standins.slack.server import SlackStandIn
from tests.signing import AUTHOR


async def test_a_wrong_answer_is_asked_again_and_the_rest_is_kept(on_sqlite, tmp_path, monkeypatch, capsys):
    async with on_sqlite.team(tmp_path, connect=False) as team:
        jira, github = team.jira, team.github
        jira.remove_way_to("In Review")
        with SlackStandIn() as slack:
            answers = [
                *(jira.email, "wrong", jira.email, jira.token),
                *("PILT", f"{jira.url}/browse/PILOT-3"),
                *("acme/biling", f"{github.url}/acme/billing/pull/1"),
                *(slack.bot_token, slack.signing_secret, ""),
            ]
            monkeypatch.setattr(typer, "prompt", lambda *_, **__: answers.pop(0))
            monkeypatch.setattr(typer, "confirm", lambda *_, **__: True)
            flags = {
                "jira": {"base_url": jira.url},
                "github": {"base_url": github.url, "token": github.token},
            }
            wizard = Wizard(True, team.services, team.caller, Sites(flags), AUTHOR)

            tracker_id, tracker = await wizard.tracker(None, None)
            key = await wizard.project(tracker, None, None, None)
            host_id, host = await wizard.host(None, tracker_id, tracker)
            repository_id = await wizard.repository(host, None, connection_id=host_id, project_key=key)
            await wizard.check(repository_id, await wizard.trigger(tracker_id, tracker_id, key, None))
            await wizard.slack(None, None, None, slack.connection()["base_url"])

        connections, (repository,) = (
            await team.items("/api/connections"),
            await team.items("/api/repositories"),
        )
    said = " ".join(capsys.readouterr().out.split())
    for part in (
        "did not accept the API token",
        "There are: PILOT",
        "acme/biling does not",
        "no status In Review",
    ):
        assert part in said
    assert [(each["kind"], each["health"]["status"]) for each in connections] == [
        (kind, "ok") for kind in ("jira", "github", "slack")
    ]
    assert connections[1]["config"].items() >= AUTHOR.items()
    assert (repository["full_name"], repository["health"]["status"], answers) == (
        "acme/billing",
        "failed",
        [],
    )


async def test_a_token_replaces_a_stored_app_only_if_a_person_agrees(
    on_sqlite, tmp_path, monkeypatch, capsys
):
    async with on_sqlite.team(tmp_path, connect=False) as team:
        github = team.github
        site, token = {"base_url": github.url}, {"token": github.token}

        async def secrets_after(flags, *answers):
            replies = iter(answers)
            monkeypatch.setattr(typer, "confirm", lambda *_, **__: next(replies))
            wizard = Wizard(bool(answers), team.services, team.caller, Sites({"github": flags}), AUTHOR)
            await wizard.tracker("github", None)
            (connection,) = await team.items("/api/connections")
            return connection["stored_secrets"][0], " ".join(capsys.readouterr().out.split())

        await secrets_after(site | {"app_id": github.app_id, "private_key": github.private_key})
        for flags in (token, site | token):
            secret, said = await secrets_after(flags)
            assert secret == "private_key"
            assert f"GitHub App {github.app_id} is kept, and the token is not used" in said
        assert (await secrets_after(site | token, False))[0] == "private_key"
        secret, said = await secrets_after(site | token, True)
        assert secret == "token"
        assert "Its stored private key has been removed" in said
