from typing import Any

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "chat:write",
    "groups:history",
    "im:history",
    "users:read",
)
EVENTS = ("app_mention", "message.channels", "message.groups", "message.im")


def manifest(events_url: str | None) -> dict[str, Any]:
    """What Slack makes the app from. With no URL it uses Socket Mode."""
    where = {"request_url": events_url} if events_url else {}
    return {
        "display_information": {"name": "Turnout", "description": "Takes each question to the right agent."},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": "Turnout", "always_online": True},
        },
        # Addresses only tell people apart under Set-up, so an app without that scope passes its check.
        "oauth_config": {"scopes": {"bot": [*SCOPES, "users:read.email"]}},
        "settings": {
            "event_subscriptions": {**where, "bot_events": list(EVENTS)},
            "interactivity": {**where, "is_enabled": True},
            "socket_mode_enabled": not events_url,
            "token_rotation_enabled": False,
        },
    }
