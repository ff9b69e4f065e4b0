"""Reaching a Jira site safely, and saying in Turnout's terms what went wrong."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from jira import JIRA, JIRAError

from turnout.core.errors import Invalid, NotFound, Refused, TurnoutError, Unavailable
from turnout.core.outside.blocking import Adapter
from turnout.core.outside.http import retry_after

_DEFAULT_PORTS = {"http": 80, "https": 443}
_PASSING = {408, 409, 425, 429}  # 409 is a clash with somebody else's update
_MAYBE_SIGNED_OUT = {400, 401, 403, 404}
_LONGEST_REASON = 500

_BAD_TOKEN = (
    "Jira did not accept the API token: it has expired, was revoked or belongs to another account. "
    "Create a new token and update the Jira connection."
)


@dataclass(frozen=True)
class Site:
    base_url: str
    api_token: str = field(repr=False)
    email: str | None

    @contextmanager
    def connect(self, purpose: str) -> Iterator[JIRA]:
        """A session for `run_blocking`. `purpose` completes "Jira refused to ..." in errors.

        The libraries' errors are never chained: their text holds headers and cookies.
        """
        self._check_settings()
        with closing(self._open()) as jira:
            try:
                try:
                    yield jira
                except JIRAError as error:
                    raise self._explain(jira, error, purpose) from None
            except (ValueError, LookupError, TypeError, requests.RequestException):
                raise Refused(
                    f"Asked to {purpose}, the server did not answer as Jira's API does. "
                    "Check the base URL, and that no sign-in page stands in front of it."
                ) from None

    def _check_settings(self) -> None:
        if _origin(self.base_url) is None:
            raise Invalid("Jira's base URL must be a web address, such as https://example.atlassian.net.")
        if not (self.api_token and self.api_token.isascii() and self.api_token.isprintable()):
            raise Invalid("The Jira API token is empty or holds characters that no token has. Copy it again.")

    def _open(self) -> JIRA:
        jira = JIRA(
            self.base_url,
            basic_auth=(self.email, self.api_token) if self.email else None,
            token_auth=self.api_token,
            get_server_info=False,  # asked for where it matters
            max_retries=0,  # the library would repeat POSTs
            logging=False,
        )
        for scheme in _DEFAULT_PORTS:
            jira._session.mount(f"{scheme}://", _Guard(self))
        return jira

    def _explain(self, jira: JIRA, error: JIRAError, purpose: str) -> TurnoutError:
        response = error.response
        assert response is not None
        status = response.status_code
        answer = f"HTTP {status}: {reason}" if (reason := self._reason(response)) else f"HTTP {status}"
        if status in _PASSING or status >= 500:
            what = "is limiting requests and would not" if status == 429 else "failed to"
            return Unavailable(
                f"Jira {what} {purpose} ({answer}).", retry_after=retry_after(response.headers)
            )
        if status in _MAYBE_SIGNED_OUT and _is_signed_out(jira):
            return Refused(_BAD_TOKEN)
        if status == 404:
            return NotFound(
                f"Jira could not {purpose}: it is not there, or is hidden from this account ({answer})."
            )
        return Refused(f"Jira refused to {purpose} ({answer}).")

    def _reason(self, response: requests.Response) -> str:
        """Only Jira's own words: any other body is a proxy's page."""
        try:
            body = response.json()
            reasons = [*body.get("errorMessages", []), *body.get("errors", {}).values(), body.get("message")]
        except (ValueError, AttributeError, TypeError):
            return ""
        reason = " ".join(str(each) for each in reasons if each)
        return reason.replace(self.api_token, "[token]")[:_LONGEST_REASON].rstrip(".")


class _Guard(Adapter):
    """Sees every request, each hop of a redirect included."""

    def __init__(self, site: Site) -> None:
        super().__init__()
        self._site = site

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        url = str(request.url)
        at_home = _origin(url) == _origin(self._site.base_url)
        if not at_home:
            request.headers.pop("Authorization", None)
            request.headers.pop("Cookie", None)
        response = super().send(request, *args, **options)
        self._check(response, at_home=at_home, is_download=options["stream"])
        return response

    def _check(self, response: requests.Response, *, at_home: bool, is_download: bool) -> None:
        if at_home:
            _require_signed_in(response)
        if is_download:
            return
        if response.is_redirect:
            # Followed, a write would turn into a read and seem to succeed; a read would lose its credentials.
            target = urljoin(response.url, response.headers["Location"])
            if response.request.method != "GET" or _origin(target) != _origin(self._site.base_url):
                where = urlsplit(target)
                raise Refused(
                    f"Jira redirected to {where.scheme}://{where.hostname}. If Jira has moved there, "
                    "update the connection's base URL; if that is a sign-in page, let API tokens past it."
                )
        elif response.ok and response.content:
            response.json()  # fail here, since the library would log the whole page


def _require_signed_in(response: requests.Response) -> None:
    """Jira treats a bad token as an anonymous visitor, which shows only in the headers."""
    login = response.headers.get("X-Seraph-LoginReason", "")
    if "AUTHENTICATION_DENIED" in login:
        raise Refused(
            "Jira has locked the account after failed logins. Sign in once in a browser to clear it."
        )
    if "AUTHENTICATED_FAILED" in login or (
        response.ok and response.headers.get("X-AUSERNAME") == "anonymous"
    ):
        raise Refused(_BAD_TOKEN)


def _is_signed_out(jira: JIRA) -> bool:
    try:
        jira.myself()
    except JIRAError as error:
        return error.status_code == 401
    return False


def _origin(url: str) -> tuple[str, str, int] | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _DEFAULT_PORTS and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme]
    return None
