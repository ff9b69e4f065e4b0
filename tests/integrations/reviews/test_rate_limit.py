"""What looking at pull requests costs of GitHub's hourly allowance."""

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cli.demo.pull_page import Inline
from cli.standins.github_answers import error
from tests.integrations.reviews.conftest import FILE
from turnout.core.errors import Refused, Unavailable


async def look(pull):
    reviews = pull.reviews
    status = await reviews.status(pull.number)
    await pull.host.access()
    return (
        await reviews.own_login(),
        status,
        await reviews.remarks(pull.number),
        await reviews.checks(pull.head),
    )


def mints(github):
    return sum(request.path.endswith("/access_tokens") for request, _ in github.exchanges)


@pytest.mark.parametrize("how", ["token", "fine-grained token", "app"])
async def test_a_look_at_what_has_not_changed_is_free_and_a_change_still_shows(on_github, how):
    pull, github = on_github, on_github.forge.server
    if how == "app":
        pull.as_app()
    if how == "fine-grained token":
        github.token_lacks.add("checks")
    await pull.page.review("comments", "Words", [Inline(FILE, 1, "Why?")])
    await pull.page.set_check("tests", "passed", log="")
    first = await look(pull)
    spent, minted = github.spent, mints(github)

    assert (await look(pull), github.spent, mints(github)) == (first, spent, minted)
    await pull.page.comment("News")
    _, status, remarks, _ = await look(pull)
    changed = 1 + (status != first[1])  # its time of change moves in whole seconds
    assert (remarks[-1].body, github.spent) == ("News", spent + changed)


async def test_a_comment_after_a_full_page_is_not_hidden_by_that_pages_etag(on_github):
    page = on_github.page
    for n in range(100):
        await page.comment(f"Comment {n}")
    assert len(await on_github.remarks()) == 100
    await page.comment("One more")
    assert (await on_github.remarks())[-1].body == "One more"


async def test_nothing_that_is_kept_serves_other_credentials(on_github):
    pull, github = on_github, on_github.forge.server
    await look(pull)
    github.exchanges.clear()
    pull.forge.credentials["token"] = "ghp_another"
    for call in (pull.reviews.own_login, pull.remarks):
        with pytest.raises(Refused, match="did not accept the token"):
            await call()
    assert [request.headers["If-None-Match"] for request, _ in github.exchanges] == [None, None]

    pull.as_app()
    await look(pull)
    another_key = rsa.generate_private_key(65537, 2048)
    pem = another_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    pull.forge.credentials["private_key"] = pem
    for call in (pull.reviews.own_login, pull.remarks, pull.host.access):
        with pytest.raises(Refused, match="did not accept the App's credentials"):
            await call()


async def test_an_apps_token_that_was_revoked_is_replaced(on_github):
    pull, github = on_github, on_github.forge.server
    pull.as_app()
    await pull.remarks()
    github.refuse("GET", "/repos/.*", error(401, "Bad credentials"), times=1)
    with pytest.raises(Unavailable):
        await pull.remarks()
    assert (await pull.remarks(), mints(github)) == ([], 2)
