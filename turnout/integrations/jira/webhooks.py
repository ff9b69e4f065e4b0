"""Registering an administrator's webhook, whose route and shape depend on the kind of Jira."""

from jira import JIRA, JIRAError

from turnout.core.errors import Refused
from turnout.integrations.jira.models import Json

_EVENTS = ["jira:issue_created", "comment_created"]


def ensure(jira: JIRA, url: str, secret: str) -> bool:
    server = jira.server_info()
    path, settings = dialect(server, secret)
    # Data Center's comment event may name no issue. The update that comes with it does.
    events = _EVENTS if server.get("deploymentType") == "Cloud" else [*_EVENTS, "jira:issue_updated"]
    endpoint = jira.server_url + path
    try:
        registered = jira._session.get(endpoint).json()
        known = next((webhook for webhook in registered if webhook["url"] == url), None)
        webhook = {"name": "Turnout", "url": url, "events": events} | settings
        if known is None:
            jira._session.post(endpoint, json=webhook)
        else:
            webhook_id = int(known.get("id") or known["self"].rpartition("/")[2])
            jira._session.put(f"{endpoint}/{webhook_id}", json=_keeping_filter(webhook, known))
    except JIRAError as error:
        if error.status_code not in (401, 403):
            raise
        jira.myself()  # an expired token gets the same answer
        raise Refused(
            "Only a Jira administrator can register a webhook. Ask one to add it under System > WebHooks, "
            "with this connection's webhook URL and secret and the events Issue created and Comment created "
            "(on Data Center, also Issue updated)."
        ) from None
    return known is None


def dialect(server: Json, secret: str) -> tuple[str, Json]:
    if server.get("deploymentType") != "Cloud" and server["versionNumbers"][0] >= 10:
        # A top-level secret would be dropped, and deliveries would come unsigned.
        configuration = {"SECRET": secret, "EXCLUDE_BODY": "false"}
        return "/rest/jira-webhook/1.0/webhooks", {"active": True, "configuration": configuration}
    return "/rest/webhooks/1.0/webhook", {"enabled": True, "excludeBody": False, "secret": secret}


def _keeping_filter(webhook: Json, known: Json) -> Json:
    """An update replaces the whole registration, and an administrator may have narrowed it with JQL."""
    if "configuration" in webhook:
        return webhook | {"configuration": known.get("configuration", {}) | webhook["configuration"]}
    return webhook | {"filters": known.get("filters", {})}
