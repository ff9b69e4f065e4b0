"""slack_sdk's client over Turnout's `Http`, which has the deadline, the size limit and no retries."""

from contextlib import suppress
from typing import Any

import httpx2
from slack_sdk.web.async_client import AsyncWebClient

from turnout.core.errors import RateLimited, Refused, Unavailable
from turnout.core.loose_json import as_name, as_object
from turnout.core.outside.http import Http, retry_after
from turnout.core.roles.channel import TokenRefused

UNSTATED_WAIT_SECONDS = 30
LONGEST_WAIT_SECONDS = 3600

_BAD_TOKEN = (
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
)
_PASSING = ("fatal_error", "internal_error", "request_timeout", "service_unavailable")
_ADVICE = {
    "channel_not_found": "Give the channel's id, and invite the app to it.",
    "not_in_channel": "Invite the app to the channel.",
    "missing_scope": "Give the app the scopes of the manifest, and install it again.",
}


class SlackClient(AsyncWebClient):
    """Its methods raise our errors. The SDK's own transport posts twice after a dropped connection."""

    def __init__(self, http: Http, base_url: str, token: str) -> None:
        super().__init__(token, base_url)
        self.http = http

    async def _request(self, *, http_verb: str, api_url: str, req_args: dict[str, Any]) -> dict[str, Any]:
        method, headers = api_url.rpartition("/")[2], req_args["headers"]
        form = {name: value for name, value in (req_args["params"] or {}).items() if value is not None}
        content: dict[str, Any] = {"json": req_args["json"]} if req_args["json"] else {"data": form}
        async with self.http.client(api_url, f"run {method}") as client:
            response = await client.post(api_url, headers=headers, **content)
            answer = _answer(response)
            code = as_name(answer.get("error")) or f"HTTP {response.status_code}"
            if code in _BAD_TOKEN:
                token = "bot" if headers["Authorization"] == f"Bearer {self.token}" else "app"
                raise TokenRefused(f"Slack does not take the {token} token: {code}. It is wrong or revoked.")
            if response.is_server_error or code in _PASSING or (response.is_success and not answer):
                raise Unavailable(f"Slack failed, asked to run {method}: {code}.")
        # Past the breaker, since a limit holds for one method and not for the connection.
        if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
            asked = retry_after(response.headers)
            seconds = UNSTATED_WAIT_SECONDS if asked is None else min(max(asked, 1), LONGEST_WAIT_SECONDS)
            raise RateLimited(f"Slack asks us to wait {seconds:.0f} s for {method}.", retry_after=seconds)
        if not (response.is_success and answer.get("ok")):
            place = (req_args["json"] or form).get("channel")
            where = f" in {place}" if place else ""
            raise Refused(f"Slack refused {method}{where}: {code}. {_ADVICE.get(code, '')}".strip())
        return {"data": answer, "headers": response.headers, "status_code": response.status_code}


def _answer(response: httpx2.Response) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return as_object(response.json())
    return {}
