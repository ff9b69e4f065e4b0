"""Turns a connection's credentials into a client, under the operator's rules."""

from turnout.core.settings import Settings
from turnout.integrations.composio.client import ComposioClient
from turnout.integrations.github.client import GitHubClient
from turnout.integrations.jira.client import JiraClient
from turnout.workspaces.credentials import ComposioCredentials, GitHubCredentials, JiraCredentials, reveal


def jira_client(settings: Settings, credentials: JiraCredentials) -> JiraClient:
    return JiraClient(
        base_url=credentials.base_url,
        email=credentials.email,
        api_token=credentials.api_token.get_secret_value(),
        timeout=settings.http_timeout_seconds,
        allow_private=settings.allow_private_addresses,
    )


def github_client(settings: Settings, credentials: GitHubCredentials) -> GitHubClient:
    return GitHubClient(
        base_url=credentials.base_url,
        token=reveal(credentials.token),
        app_id=credentials.app_id,
        private_key=reveal(credentials.private_key),
        installation_id=credentials.installation_id,
        timeout=settings.http_timeout_seconds,
        allow_private=settings.allow_private_addresses,
    )


def composio_client(settings: Settings, credentials: ComposioCredentials) -> ComposioClient:
    return ComposioClient(
        base_url=settings.composio_base_url,
        api_key=credentials.api_key.get_secret_value(),
        timeout=settings.http_timeout_seconds,
    )
