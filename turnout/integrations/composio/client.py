"""The few Composio routes that manage triggers and the project's webhook, and that list and run tools."""

import re
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, Field, ValidationError

from turnout.core.errors import Invalid, Refused, TooLarge, Unavailable
from turnout.core.outside.breaker import Breaker
from turnout.core.outside.http import Http, retry_after
from turnout.llm.messages import ToolSpec

T = TypeVar("T", bound=BaseModel)

NEW_ISSUE_TRIGGER = "JIRA_NEW_ISSUE_TRIGGER"
MAX_TOOL_PAGES = 20
_TRIGGER_EVENT = "composio.trigger.message"
_NO_ACCOUNT = re.compile(r"connected[ _]?account|active connection", re.IGNORECASE)


class _Trigger(BaseModel):
    trigger_id: str = Field(min_length=1)


class _Subscription(BaseModel):
    id: str
    webhook_url: str
    secret: str | None = None
    enabled_events: list[str] | None = None


class _Subscriptions(BaseModel):
    items: list[_Subscription]


class _Tool(BaseModel):
    slug: str
    description: str
    input_parameters: dict[str, Any]


class _Tools(BaseModel):
    items: list[_Tool]
    next_cursor: str | None = None


class _Execution(BaseModel):
    successful: bool
    data: Any = None
    error: str | None = None


class ComposioClient:
    def __init__(
        self, *, base_url: str, api_key: str, timeout: float, breaker: Breaker | None = None
    ) -> None:
        self._api = f"{base_url.strip().rstrip('/')}/api/v3.1"
        self._api_key = api_key.strip()
        if not re.fullmatch(r"[!-~]+", self._api_key):
            raise Invalid(
                "The Composio API key is empty or holds a character that no key has. Copy it again."
            )
        self._http = Http("Composio", timeout, allow_private=True, breaker=breaker)  # the operator names it

    async def create_trigger(self, *, user_id: str, project_key: str) -> str:
        """Safe to repeat: the same user and project give the same trigger id."""
        body = {
            "user_id": user_id,
            "trigger_config": {"project_key": project_key},
            "toolkit_versions": "latest",
        }
        response = await self._send("POST", f"/trigger_instances/{NEW_ISSUE_TRIGGER}/upsert", json=body)
        if response.status_code in (400, 404, 410, 422) and _NO_ACCOUNT.search(response.text):
            raise Refused(
                f"The Composio user {user_id!r} has no active Jira account. Connect Jira for that user in "
                f"the Composio project that the API key belongs to. Composio said: {self._reason(response)}"
            )
        return self._read(response, _Trigger).trigger_id

    async def delete_trigger(self, trigger_id: str) -> None:
        response = await self._send("DELETE", f"/trigger_instances/manage/{_path_segment(trigger_id)}")
        if response.status_code not in (404, 410):
            self._require_success(response)

    async def webhook_url(self) -> str | None:
        subscription = await self._subscription()
        return subscription.webhook_url if subscription else None

    async def set_webhook_url(self, url: str) -> str:
        """Replace the project's one webhook URL, and give the secret that signs its deliveries."""
        old = await self._subscription()
        kept = (old and old.enabled_events) or []  # the list is replaced whole, and may be others' too
        body = {
            "webhook_url": url,
            "enabled_events": list(dict.fromkeys([*kept, _TRIGGER_EVENT])),
            "version": "V3",
        }
        if old:
            response = await self._send("PATCH", f"/webhook_subscriptions/{_path_segment(old.id)}", json=body)
        else:
            response = await self._send("POST", "/webhook_subscriptions", json=body)
        secret = self._read(response, _Subscription).secret or (old.secret if old else None)
        if not secret:
            raise Refused(
                "Composio set the webhook URL but did not give its signing secret. "
                "Copy that from the project's webhook settings into COMPOSIO_WEBHOOK_SECRET."
            )
        return secret

    async def tools(self, toolkit: str) -> list[ToolSpec]:
        query = {"toolkit_slug": toolkit, "toolkit_versions": "latest", "limit": "200"}
        tools: list[ToolSpec] = []
        for _ in range(MAX_TOOL_PAGES):
            page = self._read(await self._send("GET", "/tools", params=query), _Tools)
            tools += [
                ToolSpec(name=tool.slug, description=tool.description, parameters=tool.input_parameters)
                for tool in page.items
            ]
            if not tools:
                raise Refused(f"Composio has no toolkit {toolkit!r}. Give its slug, such as gmail or slack.")
            if not page.next_cursor:
                return tools
            query["cursor"] = page.next_cursor
        raise TooLarge(f"Composio's list of {toolkit} tools goes on past {MAX_TOOL_PAGES} pages.")

    async def execute(self, slug: str, arguments: dict[str, Any], *, user_id: str) -> Any:
        body = {"user_id": user_id, "arguments": arguments, "version": "latest"}
        response = await self._send("POST", f"/tools/execute/{_path_segment(slug)}", json=body)
        execution = self._read(response, _Execution)
        if not execution.successful:
            raise Refused(f"{slug} failed: {(execution.error or 'Composio gave no reason.')[:2000]}")
        return execution.data

    async def _subscription(self) -> _Subscription | None:
        response = await self._send("GET", "/webhook_subscriptions", params={"limit": 1})
        return next(iter(self._read(response, _Subscriptions).items), None)

    async def _send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        if not self._api.lower().startswith(("http://", "https://")):
            raise Invalid("Composio's base URL must look like https://backend.composio.dev.")
        async with self._http.client(self._api, f"{method} {path}") as http:
            headers = {"x-api-key": self._api_key}
            response = await http.request(method, self._api + path, headers=headers, **options)
            if response.status_code in (408, 429) or response.is_server_error:
                raise Unavailable(
                    f"Composio is busy or failing (HTTP {response.status_code}): {self._reason(response)}",
                    retry_after=retry_after(response.headers),
                )
            return response

    def _read(self, response: httpx2.Response, shape: type[T]) -> T:
        self._require_success(response)
        try:
            return shape.model_validate_json(response.content)
        except ValidationError:  # which quotes the reply, secret and all
            raise Unavailable(
                "Composio's answer was not what its API promises. Check its base URL."
            ) from None

    def _require_success(self, response: httpx2.Response) -> None:
        status = response.status_code
        if status == 401:
            raise Refused("Composio refused the API key. It is wrong, expired or revoked.")
        if not response.is_success:
            raise Refused(f"Composio refused the request (HTTP {status}): {self._reason(response)}")

    def _reason(self, response: httpx2.Response) -> str:
        try:
            reason = str(response.json()["error"]["message"])
        except (ValueError, LookupError, TypeError):
            reason = response.reason_phrase
        return " ".join(reason.replace(self._api_key, "[key]").split())[:300]


def _path_segment(composio_id: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", composio_id):
        raise Invalid(f"{composio_id[:80]!r} is not a Composio id, which has only letters, digits, - and _.")
    return composio_id
