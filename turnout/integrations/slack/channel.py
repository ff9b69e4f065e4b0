import re
from typing import Any

from turnout.core.errors import Refused
from turnout.core.loose_json import as_list, as_name, as_object
from turnout.core.roles.channel import Part, Post, Posted, Receive, Said, Speaker, Standing, Thread
from turnout.integrations.slack import markup, messages, socket_mode
from turnout.integrations.slack.client import SlackClient
from turnout.integrations.slack.manifest import SCOPES

EVENT_TYPE = "turnout_post"  # Slack ignores one with a dot
PAGES_SEARCHED = 5

_INERT: dict[str, Any] = {"parse": "none", "unfurl_links": False, "unfurl_media": False}


class SlackChannel:
    """Replies grow by edits. Slack's own streams carry no marker, may unfurl, and die after five minutes."""

    def __init__(self, client: SlackClient, app_token: str | None) -> None:
        self._client = client
        self._app_token = app_token
        self._identity: dict[str, Any] = {}

    async def check(self) -> str:
        me = await self._client.auth_test()
        granted = me.headers.get("X-OAuth-Scopes")
        if granted and (missing := set(SCOPES) - set(re.split(r"[, ]+", granted))):
            raise Refused(f"The app lacks {', '.join(sorted(missing))}. Add that, and install it again.")
        if self._app_token:
            await socket_mode.address(self._client, self._app_token)
        how = "Socket Mode" if self._app_token else "the Events API"
        return f"Signed in to {me.get('team')} as @{me.get('user')}, for {how}"

    async def speaker(self, person: str) -> Speaker | None:
        user = as_object((await self._client.users_info(user=person)).get("user"))
        me = await self._me()
        if user.get("is_bot") or user.get("deleted") or person in ("USLACKBOT", me.get("user_id")):
            return None
        standing: Standing = "member"
        if user.get("is_stranger") or user.get("team_id") != me.get("team_id"):
            standing = "outsider"
        elif user.get("is_restricted") or user.get("is_ultra_restricted"):
            standing = "guest"
        profile = as_object(user.get("profile"))
        name = profile.get("real_name") or user.get("real_name") or user.get("name")
        return Speaker(as_name(name), as_name(profile.get("email")), standing)

    async def words(self, said: Said) -> str | None:
        text, mentions = re.subn(rf"<@{(await self._me()).get('user_id')}(\|[^>]*)?>[,:]? ?", "", said.text)
        if not (said.is_addressed or mentions) and text.lstrip().startswith(("<@", "<!")):
            return None
        return markup.as_plain(text).strip()

    def parts(self, post: Post) -> list[Part]:
        return messages.of(post)

    async def post(self, thread: Thread, part: Part, marker: str) -> Posted:
        # The block's id marks it too, for a lookup that is given no metadata.
        first, *rest = part["blocks"]
        posted = await self._client.chat_postMessage(
            channel=thread.place,
            thread_ts=thread.root,
            text=part["text"],
            blocks=[first | {"block_id": marker}, *rest],
            metadata={"event_type": EVENT_TYPE, "event_payload": {"marker": marker}},
            **_INERT,
        )
        return Posted(posted.get("channel") or thread.place, posted["ts"])

    async def find(self, thread: Thread, marker: str) -> Posted | None:
        wanted: dict[str, Any] = {"channel": thread.place, "include_all_metadata": True, "limit": 200}
        for _ in range(PAGES_SEARCHED):
            if thread.root:
                page = await self._client.conversations_replies(ts=thread.root, **wanted)
            else:
                page = await self._client.conversations_history(**wanted)
            for message in map(as_object, as_list(page.get("messages"))):
                if marker in _markers(message):
                    return Posted(thread.place, message["ts"])
            if not (cursor := as_object(page.get("response_metadata")).get("next_cursor")):
                break
            wanted["cursor"] = cursor
        return None

    async def edit(self, posted: Posted, part: Part) -> None:
        await self._client.chat_update(channel=posted.place, ts=posted.id, **part, **_INERT)

    async def whisper(self, thread: Thread, person: str, text: str) -> None:
        await self._client.chat_postEphemeral(
            channel=thread.place, thread_ts=thread.root, user=person, text=markup.escaped(text), **_INERT
        )

    async def listen(self, receive: Receive) -> None:
        assert self._app_token, "only a connection with an app token listens"
        await socket_mode.listen(self._client, self._app_token, receive)

    async def _me(self) -> dict[str, Any]:
        if not self._identity:
            self._identity = as_object((await self._client.auth_test()).data)
        return self._identity


def _markers(message: dict[str, Any]) -> list[object]:
    payload = as_object(as_object(message.get("metadata")).get("event_payload"))
    return [
        payload.get("marker"),
        *(as_object(each).get("block_id") for each in as_list(message.get("blocks"))),
    ]
