"""Real Gitea's deliveries and the stand-in's, as the ingestors read them."""

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from cli.demo.pull_page import Inline
from cli.runtime.gitea import ADMIN
from cli.standins.server import Reply, StandIn
from tests.deployment import eventually
from tests.integrations.reviews.conftest import BRANCH, FILE, SETTINGS
from turnout.core.errors import Refused
from turnout.core.roles.feed import PullNews
from turnout.integrations.github.issues import GitHubIngestor

SECRET = "s3cret"


class Receiver(StandIn):
    def __init__(self, ingestor):
        super().__init__()
        self.events, self._ingestor = [], ingestor
        self.route("POST", "/hook", self._receive)

    def _receive(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self._ingestor.verify(headers, request.body, SECRET)
        self.events.append(self._ingestor.read(headers, request.json))
        return Reply()

    async def hears(self, name, **news):
        """Waits for an event whose name has that start, and that names those pull requests."""

        async def heard():
            wanted = PullNews(**news)
            return [each for each in self.events if each.name.startswith(name) and each.pulls == wanted]

        for event in await eventually(heard):
            assert (event.ticket, event.commented_on) == (None, None)
            assert "not a new ticket" in event.ignored_because
            self.events.remove(event)


async def test_a_webhook_for_code_alone_tells_of_all_that_happens_to_a_pull_request(pull, gitea):
    forge, page, is_github = pull.forge, pull.page, pull.forge.kind == "github"
    if is_github:
        forge.issues.roles[forge.server.login] = "admin"
    else:
        forge.credentials["token"] = gitea[1][ADMIN].token
    its_number = {"repository": forge.name, "number": pull.number}
    with Receiver(pull.credentials.ingestor) as receiver:
        feed, url = pull.credentials.feed(SETTINGS), f"{receiver.url}/hook"
        await feed.register_webhook([], repositories=[forge.name], url=url, secret=SECRET)
        await forge.file()

        await page.comment("/turnout revise")
        await receiver.hears("issue_comment", **its_number)
        for verdict, on_gitea in (
            ("requests_changes", "rejected"),
            ("comments", "comment"),
            ("approves", "approved"),
        ):
            await page.review(verdict, "Words", [Inline(FILE, 1, "Why?")])
            await receiver.hears(f"pull_request_{'review.' if is_github else on_gitea}", **its_number)
        await page.set_check("lint", "failed")
        await receiver.hears("status", repository=forge.name, head_commit=pull.head)
        if is_github:
            await receiver.hears("pull_request_review_comment", **its_number)
            await page.set_check("tests", "failed", log="")
            for name in ("check_run", "check_suite", "workflow_run"):
                await receiver.hears(name, repository=forge.name, head_commit=pull.head)
        await forge.push(BRANCH, FILE, "mine\n")
        await receiver.hears("pull_request.synchronize", **its_number)
        await page.merge()
        await receiver.hears("pull_request.closed", **its_number)
        await receiver.hears("push", repository=forge.name, base_branch="main")

    assert not [each for each in receiver.events if each.name.startswith("issues")]


async def test_registering_covers_the_repositories_of_a_team_whose_tickets_are_elsewhere(one_team):
    github = one_team.github
    [repository] = await one_team.items("/api/repositories")
    path, issues = (
        f"/api/connections/{repository['connection_id']}/webhook",
        github.issues(repository["full_name"]),
    )
    refusal = await one_team.api.post(path, json={})
    assert f"Only an administrator of {repository['full_name']}" in refusal.text

    issues.roles[github.login] = "admin"
    for _ in range(2):
        await one_team.post(path)
    [hook] = issues.webhooks.hooks
    assert ("pull_request_review" in hook["events"], "issues" in hook["events"]) == (True, False)


async def test_an_app_that_only_hosts_code_is_told_how_to_add_the_webhook(on_github):
    on_github.as_app()
    del on_github.forge.server.app_permissions["issues"]
    with pytest.raises(Refused, match=r"Ask one to add it .* events for comments, pull requests"):
        await on_github.credentials.feed(SETTINGS).register_webhook(
            [], repositories=[on_github.forge.name], url="https://turnout.example", secret=SECRET
        )


def read(kind, **payload):
    return GitHubIngestor().read(
        {"x-github-event": kind}, {"repository": {"full_name": "Acme/Shop"}} | payload
    )


def test_a_tag_and_a_comment_on_an_issue_are_no_news_for_pull_requests():
    assert read("push", ref="refs/tags/v1").pulls is None
    assert read("push", ref="refs/heads/release/1").pulls == PullNews(
        repository="acme/shop", base_branch="release/1"
    )
    comment = read("issue_comment", action="created", issue={"number": 3, "title": "A", "pull_request": None})
    assert (comment.pulls, comment.commented_on) == (None, "acme/shop#3")


KINDS = st.sampled_from(["pull_request", "issue_comment", "status", "check_run", "push"])
FIELDS = st.sampled_from(
    ["repository", "full_name", "issue", "pull_request", "number", "sha", "check_run", "head_sha", "ref"]
)
LEAVES = (
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "\0", "a/b", "refs/heads/\0", 2**40])
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner), max_leaves=6
)


@hypothesis_settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(KINDS, st.dictionaries(FIELDS, VALUES, max_size=3))
def test_any_payload_gives_an_event_that_a_database_can_take(kind, payload):
    event = read(kind, **payload)
    assert event.ignored_because
    assert r"\u0000" not in event.model_dump_json()
    assert not event.pulls or (event.pulls.number or 0) < 2**31
