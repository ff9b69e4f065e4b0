import asyncio
import threading

import pytest

from cli.standins.github import GitHubStandIn, rate_limited
from cli.standins.server import Reply, lose_reply
from tests.openapi_fit import assert_fits
from tests.shared_data import needs_data
from turnout.code.git import Remote
from turnout.core.errors import Forbidden, Invalid, NotConfigured, Refused, Unavailable
from turnout.core.roles.code_host import DraftsUnavailable, NewPull
from turnout.integrations.forge.models import MAX_BODY
from turnout.integrations.forge.pulls import MAX_TITLE
from turnout.integrations.github import client as client_module
from turnout.integrations.github.client import GitHubClient
from turnout.integrations.github.host import GitHubHost

REPO = "acme/shop"
PULLS = f"/repos/{REPO}/pulls"


@pytest.fixture
def github(tmp_path):
    with GitHubStandIn(tmp_path) as github:
        github.add_repository(REPO, {"cart.py": "total = 1\n"}, default_branch="trunk")
        github.commit_as_person(REPO, "fix/A-1", {"cart.py": "total = 2\n"})
        yield github


def by_token(github, **changes):
    settings = {"base_url": github.url, "token": github.token, "timeout": 30, "allow_private": True}
    return GitHubClient(**dict.fromkeys(["app_id", "private_key", "installation_id"]) | settings | changes)


def as_app(github, **changes):
    return by_token(
        github, **{"token": None, "app_id": github.app_id, "private_key": github.private_key} | changes
    )


async def open_pull(client, name=REPO, **changes):
    pull = {"branch": "fix/A-1", "base": "trunk", "title": "Fix", "body": "Why", "draft": True}
    return await GitHubHost(client, name).open_pull(NewPull(**pull | changes))


def altered(**fields):
    return lambda request, serve: Reply(json=serve().json | fields)


@pytest.mark.parametrize(("connect", "name"), [(by_token, "turnout-bot"), (as_app, "Turnout")])
@pytest.mark.parametrize("prefix", ["", "/api/v3/"])
async def test_a_pull_request_from_opening_to_closing(github, connect, name, prefix):
    client = connect(github, base_url=github.url + prefix)
    assert not github.exchanges

    assert await client.whoami() == name
    repository = await client.repository(REPO)
    assert (repository.default_branch, repository.can_push) == ("trunk", True)
    first = await open_pull(client)
    assert (first.url, first.draft, first.body) == (f"{repository.html_url}/pull/1", True, "Why")
    assert first.head_commit == await (await Remote.on(GitHubHost(client, REPO))).head_of("fix/A-1")

    for _ in range(2):
        await GitHubHost(client, REPO).close_pull(first.number)
    second = await open_pull(client, draft=False, body="")
    assert await GitHubHost(client, REPO).pulls_from("fix/A-1") == [
        second,
        first.model_copy(update={"state": "closed"}),
    ]
    assert await GitHubHost(client, REPO).pulls_from("fix/A") == []


async def test_pull_requests_follow_their_branches(github):
    client = by_token(github)
    await open_pull(client)
    commit = github.commit_as_person(REPO, "fix/A-1", {"notes": "mine"})
    await GitHubHost(client, REPO).pulls_from("fix/A-1")
    await (await Remote.on(GitHubHost(client, REPO))).delete_branch("fix/A-1", expected=commit)

    [pull] = await GitHubHost(client, REPO).pulls_from("fix/A-1")
    assert (pull.state, pull.merged, pull.head_commit) == ("closed", False, commit)
    github.pulls(REPO)[0].merged = True
    assert (await GitHubHost(client, REPO).pulls_from("fix/A-1"))[0].merged


async def test_a_pull_request_whose_reply_was_lost_is_adopted(github):
    github.interfere("POST", PULLS, lose_reply, times=1)
    with pytest.raises(Unavailable):
        await open_pull(by_token(github))
    assert (await open_pull(by_token(github))).number == 1
    assert len(github.pulls(REPO)) == 1


async def test_calls_at_once_make_one_pull_request(github):
    client = by_token(github)
    assert {pull.number for pull in await asyncio.gather(*(open_pull(client) for _ in range(6)))} == {1}


async def test_each_422_is_told_apart(github):
    client = by_token(github)
    with pytest.raises(Refused, match=r"no branch fix/B .* not pushed"):
        await open_pull(client, branch="fix/B")
    with pytest.raises(Refused, match=r"no branch main .* base branch"):
        await open_pull(client, base="main")
    with pytest.raises(Refused, match="nothing to merge"):
        await open_pull(client, branch="trunk", base="fix/A-1")
    github.interfere("POST", PULLS, lambda request, serve: lengthen(request) or serve(), times=1)
    with pytest.raises(Refused, match="longer than GitHub allows"):
        await open_pull(client)
    github.drafts_available = False
    with pytest.raises(DraftsUnavailable):
        await open_pull(client)
    assert not (await open_pull(client, draft=False)).draft


def lengthen(request):
    request.body = request.body.replace(b"Why", b"y" * (MAX_BODY + 1))


async def test_overlong_text_is_cut_and_keeps_its_last_line(github):
    await open_pull(by_token(github), title="t" * 300, body="line\n" * 20_000 + "<!-- marker -->")
    [pull] = github.pulls(REPO)
    assert len(pull.title) == MAX_TITLE
    assert pull.body.startswith("line\n" * 13_000)
    assert pull.body.endswith("<!-- marker -->")


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (lambda: rate_limited(900), pytest.approx(900, abs=200)),
        (lambda: rate_limited(900, status=429), pytest.approx(900, abs=200)),
        (lambda: rate_limited(7, secondary=True), 7),
        (lambda: rate_limited(7, status=429, secondary=True), 7),
        (lambda: Reply(403, {"message": "You have exceeded a secondary rate limit."}), 60),
        (lambda: Reply(429), 60),
        (lambda: Reply(422, {"errors": [{"message": "was submitted too quickly"}]}), 60),
        (lambda: Reply(502, chunks=[b"<html>Bad gateway"]), None),
    ],
)
async def test_passing_failures_are_left_for_temporal_to_retry(github, reply, wait):
    github.refuse("POST", PULLS, reply(), times=1)
    with pytest.raises(Unavailable) as failure:
        await open_pull(by_token(github))
    assert failure.value.retry_after == wait
    assert not github.pulls(REPO)


async def test_a_reply_that_breaks_off_is_a_passing_failure(github):
    github.refuse("GET", "/user", Reply(chunks=[b'{"login": "turn']))
    with pytest.raises(Unavailable):
        await by_token(github).whoami()


async def test_a_silent_server_times_out(github):
    done = threading.Event()
    github.interfere("GET", "/user", lambda request, serve: done.wait() and None)
    with pytest.raises(Unavailable, match="did not answer within"):
        await by_token(github, timeout=1).whoami()
    done.set()


async def test_refusals_name_their_cause(github):
    with pytest.raises(Refused, match="expired"):
        await by_token(github, token="ghp_stale").whoami()
    for connect in (by_token, as_app):
        with pytest.raises(Refused, match="acme/nothing does not exist"):
            await Remote.on(GitHubHost(connect(github), "acme/nothing"))
    with pytest.raises(Refused, match="close pull request 9"):
        await GitHubHost(by_token(github), REPO).close_pull(9)
    with pytest.raises(Refused, match="id and private key"):
        await as_app(github, app_id=1).whoami()
    with pytest.raises(Refused, match="no installation 5"):
        await as_app(github, installation_id=5).repository(REPO)
    github.app_permissions["contents"] = "read"
    with pytest.raises(Refused, match="write access to contents"):
        await GitHubHost(as_app(github), REPO).require_push()
    github.can_push = False
    assert not (await by_token(github).repository(REPO)).can_push
    with pytest.raises(Refused, match="not accessible by personal access token"):
        await open_pull(by_token(github))
    github.refuse("GET", ".*", Reply(chunks=[b"<html>Sign in"]))
    with pytest.raises(Refused, match="/api/v3"):
        await by_token(github).whoami()
    with pytest.raises(Refused, match="/api/v3"):
        await by_token(github).repository(REPO)


async def test_settings_are_taken_as_people_paste_them(github):
    assert await by_token(github, token=f" {github.token}\n").whoami()
    for line_break in ("\\n", "\r\n"):
        assert await as_app(github, private_key=github.private_key.replace("\n", line_break)).whoami()
    assert (await by_token(github).repository("Acme/Shop")).full_name == REPO


async def test_bad_settings_are_named(github):
    with pytest.raises(NotConfigured):
        by_token(github, token=None)
    with pytest.raises(Invalid, match="token"):
        by_token(github, token="two words")
    with pytest.raises(Invalid, match="base URL"):
        by_token(github, base_url="no scheme")
    with pytest.raises(Invalid, match="private key"):
        await as_app(github, private_key="key.pem").whoami()
    for name in ("shop", "acme/..", "acme/shop/pulls", "acme/shop?x"):
        with pytest.raises(Invalid, match="owner/name"):
            await GitHubHost(by_token(github), name).pulls_from("trunk")
    assert not github.exchanges


@pytest.mark.parametrize("installation_id", [None, GitHubStandIn.installation_id])
async def test_an_app_mints_one_narrow_token(github, installation_id):
    client = as_app(github, installation_id=installation_id)
    await open_pull(client)
    await Remote.on(GitHubHost(client, REPO))

    paths = [request.path for request, _ in github.exchanges]
    assert (f"/repos/{REPO}/installation" in paths) == (installation_id is None)
    assert [request.json for request, _ in github.exchanges if request.path.endswith("/access_tokens")] == [
        {"repositories": ["shop"], "permissions": {"contents": "write", "pull_requests": "write"}}
    ]


async def test_a_renamed_repository_is_used_under_its_new_name(github):
    github.refuse("GET", "/repos/old/name", Reply(301, headers={"Location": f"{github.url}/repos/{REPO}"}))
    client = by_token(github)
    await open_pull(client, "old/name")
    assert len(await GitHubHost(client, "old/name").pulls_from("fix/A-1")) == 1
    assert await (await Remote.on(GitHubHost(client, "old/name"))).default_branch() == "trunk"


async def test_the_token_goes_to_no_other_server(github, tmp_path):
    with GitHubStandIn(tmp_path / "other") as other:
        addresses = {"clone_url": f"{other.url}/{REPO}.git", "url": f"{other.url}/repos/{REPO}"}
        github.interfere("GET", f"/repos/{REPO}", altered(**addresses))
        client = by_token(github)
        await open_pull(client)
        assert await (await Remote.on(GitHubHost(client, REPO))).default_branch() == "trunk"
        assert not other.exchanges


async def test_a_private_address_needs_allowing(github):
    for connect in (by_token, as_app):
        with pytest.raises(Forbidden, match="private address"):
            await Remote.on(GitHubHost(connect(github, allow_private=False), REPO))
    assert not github.exchanges


@pytest.mark.parametrize(
    ("base_url", "api", "git"),
    [
        ("https://api.github.com/", "https://api.github.com", "https://github.com"),
        ("https://github.com", "https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.example:8443/api/v3", "https://api.example:8443/api/v3", "https://api.example:8443"),
    ],
)
def test_the_git_host_follows_from_the_base_url(base_url, api, git):
    assert client_module.addresses(base_url) == (api, git)


@needs_data
async def test_requests_and_replies_fit_githubs_description(github):
    for client in (by_token(github), as_app(github)):
        await client.whoami()
        await open_pull(client)
        await GitHubHost(client, REPO).close_pull((await open_pull(client)).number)
        with pytest.raises(Refused):
            await open_pull(client, branch="fix/B")
        with pytest.raises(Refused):
            await client.repository("acme/nothing")

    # The trimmed description leaves out GET /app, and wants an account to be both user and enterprise.
    assert_fits(
        "github.json",
        github.exchanges,
        path=lambda path: None if path == "/app" else path,
        allow=[r"\$\.account: '(name|slug|created_at|updated_at)' is a required", "undocumented status 304"],
    )


@pytest.mark.parametrize("status", [401, 404])
async def test_a_new_token_that_has_not_reached_all_of_github_is_a_passing_failure(github, status):
    github.refuse("GET", f"/repos/{REPO}", Reply(status, {"message": "Not yet"}), times=1)
    client = as_app(github)
    with pytest.raises(Unavailable, match="just issued"):
        await client.repository(REPO)
    assert (await client.repository(REPO)).full_name == REPO


async def test_an_app_that_is_refused_hears_why(github):
    github.refuse("GET", "/app", Reply(401, {"message": "'Expiration time' claim ('exp') is in the past"}))
    with pytest.raises(Refused, match=r"clock.*Expiration time"):
        await as_app(github).whoami()


async def test_no_address_in_a_list_of_pull_requests_is_followed(github):
    client = by_token(github)
    await open_pull(client)

    def with_leads(request, serve):
        [pull] = serve().json
        del pull["draft"]
        return Reply(json=[pull], headers={"Link": f'<{github.url}{PULLS}?page=2>; rel="next"'})

    github.interfere("GET", PULLS, with_leads, times=1)
    github.exchanges.clear()
    assert len(await GitHubHost(client, REPO).pulls_from("fix/A-1")) == len(github.exchanges) == 1
