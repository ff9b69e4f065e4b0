"""A Jira site's address, and why it turned a token away. Jira's own answer is the same for every cause."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from turnout.core.errors import TurnoutError
from turnout.core.outside.http import Http
from turnout.core.pasted import with_scheme, without_query

GATEWAY = "https://api.atlassian.com/ex/jira/"
SCOPES = "read:jira-work, write:jira-work and read:jira-user"

_PAGE = re.compile(
    r"/(jira/(software|core|servicedesk|your-work|for-you|dashboards)(/|$)|secure/\w+\.jspa"
    r"|(browse|projects)/[A-Z][A-Z0-9_]*\b|rest/api/(\d|latest)\b)"
)
_SEARCH = re.compile(r"/issues/?\?")  # without a query, /issues may be the path of the site itself
_CLOUD_SITE = re.compile(r"https://[\w-]+\.atlassian\.net(?=[/?#]|$)")


def site_of(text: str) -> str:
    """The site out of the address of a board, a ticket or another of its pages."""
    url = with_scheme(text)
    if cloud := _CLOUD_SITE.match(url):
        return cloud[0]
    host = url.find("//") + 2
    page = _PAGE.search(without_query(url), host) or _SEARCH.search(url, host)
    return url[: page.start()] if page else url


def is_gateway(base_url: str) -> bool:
    return "/ex/jira/" in urlsplit(base_url).path


async def explain_refusal(http: Http, base_url: str, email: str | None, refusal: str) -> str:
    """Asks only what a site tells every visitor."""
    deployment = await _public_fact(http, f"{base_url}/rest/api/2/serverInfo", "deploymentType")
    if not email and (deployment == "Cloud" or is_gateway(base_url)):
        return "This is Jira Cloud, where a token works only with its owner's email. Add the email."
    if is_gateway(base_url):
        return f"{refusal} A token with scopes needs {SCOPES}."
    if email and deployment not in (None, "Cloud"):
        return f"{refusal} If it is a personal access token of Data Center, leave the email out."
    if email and (cloud_id := await _public_fact(http, f"{base_url}/_edge/tenant_info", "cloudId")):
        return (
            f"{refusal} If it is a token with scopes, it works only at Atlassian's gateway: "
            f"give {GATEWAY}{cloud_id} as the base URL, and {base_url} as the browse URL."
        )
    return refusal


async def _public_fact(http: Http, url: str, name: str) -> str | None:
    with suppress(TurnoutError, ValueError, LookupError, TypeError):
        return str((await http.request("GET", url, "describe itself")).json()[name])[:100]
    return None
