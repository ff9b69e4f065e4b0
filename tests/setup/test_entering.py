"""What people paste and type is understood, or refused with its cause. No server is needed."""

import pytest

from cli.repo import _setting
from cli.setup_wizard import _full_name
from cli.standins.composio import ComposioStandIn
from cli.standins.github import GitHubStandIn
from cli.standins.jira import JiraStandIn
from cli.standins.jira.server import CLOUD_ID
from tests.signing import AUTHOR, new_key
from turnout.core.errors import Invalid, Refused
from turnout.core.fields import checked
from turnout.core.settings import Settings
from turnout.intake.triggers import NewTrigger
from turnout.integrations.composio.credentials import ComposioCredentials
from turnout.integrations.gitea.credentials import GiteaCredentials
from turnout.integrations.github.credentials import GitHubCredentials
from turnout.integrations.jira.credentials import JiraCredentials
from turnout.workspaces.repositories import NewRepository
from turnout.workspaces.repository_options import RepositoryOptions

SETTINGS = Settings(allow_private_addresses=True)
CLOUD, CENTER, GITEA = "https://acme.atlassian.net", "https://acme.example/jira", "https://acme.example/git"


@pytest.mark.parametrize(
    ("kind", "pasted", "site"),
    [
        (JiraCredentials, f"{CLOUD}/jira/software/c/projects/PILOT/boards/7?selectedIssue=PILOT-2", CLOUD),
        (JiraCredentials, " acme.atlassian.net/browse/PILOT-2 ", CLOUD),
        (JiraCredentials, f"{CENTER}/secure/RapidBoard.jspa?rapidView=3#", CENTER),
        (JiraCredentials, f"{CENTER}/projects/PILOT/issues/PILOT-2", CENTER),
        (JiraCredentials, f"{CENTER}/rest/api/2/", CENTER),
        (JiraCredentials, f"{CENTER}/issues/?jql=project%3DPILOT", CENTER),
        (JiraCredentials, "https://acme.example/issues", "https://acme.example/issues"),
        (JiraCredentials, "https://acme.example/issues/issues/?filter=1", "https://acme.example/issues"),
        (JiraCredentials, "https://issues/projects/jira", "https://issues/projects/jira"),
        (JiraCredentials, "https://api.atlassian.com/ex/jira/1-2", "https://api.atlassian.com/ex/jira/1-2"),
        (GitHubCredentials, "github.com/acme/shop?tab=readme", "https://api.github.com"),
        (GitHubCredentials, "https://acme.example/acme/shop/pull/3", "https://acme.example/api/v3"),
        (GitHubCredentials, "https://acme.example/api/v3", "https://acme.example/api/v3"),
        (GiteaCredentials, f"{GITEA}/acme/shop/src/branch/main/issues", GITEA),
        (GiteaCredentials, f"{GITEA}/acme/shop.git", GITEA),
        (GiteaCredentials, "https://acme.example/tools/git", "https://acme.example/tools/git"),
    ],
)
def test_a_pages_address_gives_its_site(kind, pasted, site):
    token = {"api_token" if kind is JiraCredentials else "token": "any"}
    assert kind(base_url=pasted, **token).base_url == site


@pytest.mark.parametrize(
    "pasted",
    [
        " acme/shop ",
        "github.com/acme/shop",
        "https://github.com/acme/shop/?tab=readme#top",
        "https://github.com/acme/shop/tree/main/src/issues",
        "https://github.com/acme/shop/security/dependabot",
        "https://github.com/acme/shop/tree/main/projects/API",
        f"{GITEA}/acme/shop/compare/main...next",
        "git@github.com:acme/shop.git",
        "ssh://git@acme.example:2222/acme/shop.git",
        f"{GITEA}/acme/shop/issues/12",
    ],
)
def test_a_repositorys_address_gives_its_name(pasted):
    new = NewRepository(full_name=pasted, project_key=pasted)
    assert (new.full_name, new.project_key) == ("acme/shop", "acme/shop")


def test_the_setup_command_takes_an_ssh_alias_too():
    assert _full_name("work:acme/shop.git") == "acme/shop"


def test_a_boards_address_gives_its_project_and_commas_make_a_list():
    place = {"connection_id": 1, "agent_id": 1}
    for pasted in (f"{CLOUD}/jira/software/projects/PILOT/boards/7", f"{CLOUD}/browse/PILOT-2", " pilot"):
        for types in ("Bug, Task", "Bug,Task,", ["Bug", "Task"]):
            new = NewTrigger(**place, project_key=pasted, issue_types=types)
            assert (new.project_key, new.issue_types) == ("PILOT", ["Bug", "Task"])
    with pytest.raises(Invalid, match="project's key"):
        checked(NewTrigger, **place, project_key=f"{CENTER}/secure/RapidBoard.jspa?rapidView=3")
    for types in (["bug", "small, safe"], 'bug, "small, safe"'):
        assert NewTrigger(**place, project_key="a/b", issue_types=types).issue_types == ["bug", "small, safe"]
    assert _setting("protected-paths=docs/**, *.{js,ts}") == ("protected_paths", ["docs/**", "*.{js,ts}"])
    assert _setting("jql=labels in (a, b)") == ("jql", "labels in (a, b)")


@pytest.mark.parametrize("name", ["review_status", "merged_status"])
def test_none_on_the_command_line_is_no_status(name):
    assert _setting(f"{name}=None") == (name, None)


def test_a_mistaken_review_status_is_told_once_and_in_words():
    with pytest.raises(Invalid, match=r"^review_status: can have at most 200 characters$"):
        checked(RepositoryOptions, review_status="x" * 201)


@pytest.mark.parametrize(
    ("data_center", "changes", "cause"),
    [
        (None, {"email": None}, "only with its owner's email"),
        (None, {"api_token": "has-scopes"}, f"give https://api.atlassian.com/ex/jira/{CLOUD_ID} as the base"),
        (10, {"email": "me@acme.example"}, "leave the email out"),
        (10, {"api_token": "wrong"}, "update the Jira connection.$"),
    ],
)
async def test_jira_turning_a_token_away_is_given_its_cause(data_center, changes, cause):
    with JiraStandIn(data_center=data_center) as jira, pytest.raises(Refused, match=cause):
        right = {"base_url": jira.url, "email": jira.email, "api_token": jira.token}
        await JiraCredentials(**right | changes).check(SETTINGS)


@pytest.mark.parametrize("data_center", [None, 10])
async def test_all_of_jiras_visible_projects_are_listed(data_center):
    with JiraStandIn(data_center=data_center) as jira:
        jira.page_size = 1
        jira.project("SHOP")
        jira.project("HIDDEN").permissions.clear()
        feed = JiraCredentials(base_url=jira.url, email=jira.email, api_token=jira.token).feed(SETTINGS)
        assert await feed.projects() == {"PILOT": "Pilot", "SHOP": "Shop"}


async def test_an_app_lists_the_repositories_that_it_is_installed_on(tmp_path):
    with GitHubStandIn(tmp_path) as github:
        github.add_repository("acme/shop", {})
        app = GitHubCredentials(base_url=github.url, app_id=github.app_id, private_key=github.private_key)
        assert await app.repositories(SETTINGS) == ["acme/shop"]


def test_a_signing_key_is_taken_as_windows_saves_it_and_an_unusable_one_is_refused(tmp_path):
    def stored(text):
        return checked(GitHubCredentials, token="any", signing_key=text, **AUTHOR).signing_key

    key = new_key(tmp_path)
    text = key.read_text()
    assert stored("\ufeff" + text.strip().replace("\n", "\r\n")).get_secret_value() == text
    for wrong, cause in {
        key.with_suffix(".pub"): "not its .pub file",
        new_key(tmp_path, passphrase="open sesame"): "no passphrase",
        new_key(tmp_path, "ecdsa"): "Ed25519 or RSA",
    }.items():
        with pytest.raises(Invalid, match=cause):
            stored(wrong.read_text())


async def test_setting_composios_webhook_keeps_the_events_that_others_asked_for():
    with ComposioStandIn() as composio:
        composio.webhook_url, composio.events = "https://old.example", ["composio.trigger.disabled"]
        credentials = ComposioCredentials(api_key=composio.api_key, user_id=composio.user_id)
        for _ in range(2):
            settings = Settings(composio_base_url=composio.url)
            await credentials.register_webhook(settings, "https://new.example", replace=True)
        assert composio.events == ["composio.trigger.disabled", "composio.trigger.message"]
