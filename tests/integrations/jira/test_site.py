import itertools
import socket
import threading
import traceback

import pytest

from cli.standins.server import Reply
from turnout.core.errors import Forbidden, Invalid, Refused, Unavailable
from turnout.core.roles.comment import Comment

MYSELF = ".*/myself"
FILE = ".*/attachment/.*"
cloud_only = pytest.mark.parametrize("jira", [None], indirect=True)


@pytest.mark.parametrize("public_project", [False, True])
async def test_every_call_names_an_expired_token(jira, client, issue, public_project):
    [attachment] = (await client.issue(issue.key)).attachments
    jira.anonymous_browsing = public_project
    jira.expire_token()

    for call in (
        client.myself(),
        client.project("PILOT"),
        client.issue(issue.key),
        client.comments(issue.key),
        client.download(attachment, max_bytes=99),
        client.add_comment(issue.key, Comment([], "Hello"), internal=False),
        client.link(issue.key, url=jira.url, title="Fix"),
        client.move_to(issue.key, "In Review"),
        client.ensure_webhook(url=jira.url, secret="s3cret"),
    ):
        with pytest.raises(Refused, match="token: it has expired"):
            await call


@cloud_only
async def test_an_expired_token_is_named_when_a_proxy_strips_the_telltale_header(jira, client, issue):
    def strip(request, serve):
        reply = serve()
        return Reply(reply.status, reply.json)

    jira.interfere("GET", ".*", strip)
    jira.expire_token()
    with pytest.raises(Refused, match="expired"):
        await client.issue(issue.key)
    jira.anonymous_browsing = True
    with pytest.raises(Refused, match="expired"):
        await client.move_to(issue.key, "In Review")


async def test_a_good_token_is_not_blamed(jira, client, issue):
    jira.refuse("POST", ".*", Reply(401, {"message": "Unauthorized; scope does not match"}))
    with pytest.raises(Refused, match="scope does not match"):
        await client.add_comment(issue.key, Comment([], "Hello"), internal=False)


@cloud_only
async def test_a_locked_account_is_named(jira, client):
    jira.refuse("GET", MYSELF, Reply(403, headers={"X-Seraph-LoginReason": "AUTHENTICATION_DENIED"}))
    with pytest.raises(Refused, match="locked"):
        await client.myself()


@pytest.mark.parametrize(
    ("status", "header", "retry_after"),
    [
        (429, "7", 7),
        (429, "soon", None),
        (503, "Wed, 21 Oct 2015 07:28:00 GMT", 0),
        (500, None, None),
        (409, None, None),
    ],
)
@cloud_only
async def test_passing_failures_are_left_to_the_caller_to_retry(jira, client, status, header, retry_after):
    jira.refuse("GET", MYSELF, Reply(status, headers={"Retry-After": header} if header else {}), times=1)
    with pytest.raises(Unavailable, match=f"HTTP {status}") as caught:
        await client.myself()
    assert caught.value.retry_after == retry_after


@cloud_only
async def test_gives_up_on_a_silent_server(jira, connect):
    done = threading.Event()
    jira.interfere("GET", MYSELF, lambda request, serve: done.wait() and None)
    try:
        with pytest.raises(Unavailable, match=r"within 0\.05 s"):
            await connect(timeout=0.05).myself()
    finally:
        done.set()


async def test_errors_hold_no_secret(jira, client, issue):
    cookie = "JSESSIONID=abc123"
    jira.refuse("POST", ".*", Reply(400, {"errors": {"x": f"Bad {jira.token}"}}, {"Set-Cookie": cookie}))
    with pytest.raises(Refused, match="Bad") as caught:
        await client.add_comment(issue.key, Comment([], "Hello"), internal=False)
    shown = "".join(traceback.format_exception(caught.value))
    assert jira.token not in shown
    assert cookie not in shown


@cloud_only
async def test_a_web_page_is_neither_believed_nor_logged(jira, client, caplog):
    jira.refuse("GET", ".*", Reply(headers={"Content-Type": "text/html"}, chunks=[b"<html>Sign in"]))
    with pytest.raises(Refused, match="Check the base URL"):
        await client.issue("PILOT-1")
    assert "Sign in" not in caplog.text


@cloud_only
async def test_a_redirected_write_is_not_taken_for_success(jira, client, issue):
    jira.refuse("POST", ".*", Reply(301, headers={"Location": f"/rest/api/2/issue/{issue.key}/comment"}))
    with pytest.raises(Refused, match="redirected"):
        await client.add_comment(issue.key, Comment([], "Hello"), internal=False)


async def test_pasted_settings_are_tidied_or_explained(jira, connect):
    assert (await connect(base_url=f" {jira.url}/", api_token=f"{jira.token}\n").myself()).name == "Turnout"
    with pytest.raises(Invalid, match="web address"):
        await connect(base_url=jira.url.removeprefix("http://")).myself()
    with pytest.raises(Invalid, match="token"):
        await connect(api_token="one\ntwo").myself()


async def test_credentials_stay_with_the_base_url(jira, client, issue, elsewhere):
    [attachment] = (await client.issue(issue.key)).attachments
    elsewhere.route("GET", "/file", lambda request: Reply(chunks=[b"moved"]))
    headers = {"Location": f"{elsewhere.url}/file", "Set-Cookie": "JSESSIONID=abc; Path=/"}
    jira.refuse("GET", FILE, Reply(303, headers=headers, chunks=itertools.repeat(b"endless")))

    assert (await client.download(attachment, max_bytes=99)).content == b"moved"
    attachment.url = f"{elsewhere.url}/file"
    assert (await client.download(attachment, max_bytes=99)).content == b"moved"

    sent = [
        (request.headers["Authorization"], request.headers["Cookie"]) for request, _ in elsewhere.exchanges
    ]
    assert sent == [(None, None), (None, None)]


@cloud_only
async def test_a_private_base_url_is_not_called(jira, connect):
    with pytest.raises(Forbidden, match="private address"):
        await connect(allow_private=False).myself()
    assert jira.exchanges == []


@cloud_only
async def test_a_redirect_to_a_private_address_is_not_followed(jira, connect, issue, elsewhere, monkeypatch):
    resolve = socket.getaddrinfo

    def localhost_looks_public(host, port, *args, **options):
        if (host, port) == ("localhost", None):  # only the check asks without a port
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("1.2.3.4", 0))]
        return resolve("127.0.0.1", port, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", localhost_looks_public)
    client = connect(base_url=jira.url.replace("127.0.0.1", "localhost"), allow_private=False)
    [attachment] = (await client.issue(issue.key)).attachments
    jira.refuse("GET", FILE, Reply(303, headers={"Location": f"{elsewhere.url}/file"}))

    with pytest.raises(Forbidden, match="private address"):
        await client.download(attachment, max_bytes=99)
    assert elsewhere.exchanges == []
