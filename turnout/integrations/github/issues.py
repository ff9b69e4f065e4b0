"""GitHub Issues, where it differs from Gitea's."""

from html.parser import HTMLParser
from typing import ClassVar
from urllib.parse import quote, unquote

from turnout.core.errors import Refused
from turnout.core.outside.http import Http
from turnout.core.roles.feed import NewTicket
from turnout.core.roles.tracker import Attachment, Download, Person
from turnout.integrations.forge.api import Missing, Query, parsed
from turnout.integrations.forge.feed import ForgeFeed
from turnout.integrations.forge.ingestor import Delivery, ForgeIngestor
from turnout.integrations.forge.models import Permission, Post, User
from turnout.integrations.forge.tracker import ForgeTracker
from turnout.integrations.github.client import GitHubClient

_IMAGE_HOSTS = (
    "https://private-user-images.githubusercontent.com/",
    "https://user-images.githubusercontent.com/",
)


async def can_write(client: GitHubClient, repository: str, login: str) -> bool:
    """Not by `author_association`, which tells membership and no permission."""
    path, action = f"/collaborators/{quote(login)}/permission", f"tell the permission of {login}"
    try:
        answer = await client.request(repository, "GET", path, action=action)
    except Missing:
        return False
    return parsed(client, Permission, answer.json).can_write


class GitHubTracker(ForgeTracker):
    def __init__(self, client: GitHubClient, site: str, http: Http) -> None:
        super().__init__(client)
        self._client = client
        self._http = http
        # By the attribute that holds the address. Enterprise Server keeps images on its own site.
        self._places = {"src": (*_IMAGE_HOSTS, f"{site}/"), "href": (f"{site}/user-attachments/files/",)}

    async def myself(self) -> Person:
        return User(login=await self._client.login()).person

    async def _can_write(self, login: str, repository: str) -> bool:
        return await can_write(self._client, repository, login)

    async def download(self, attachment: Attachment, *, max_bytes: int) -> Download:
        """Without credentials: a token does not open these, and an image's address is signed."""
        if not attachment.url.startswith(self._places["src"]):
            raise Refused("it is not on GitHub")
        return await self._http.download(attachment.url, max_bytes=max_bytes)

    def _attachments(self, post: Post) -> list[Attachment]:
        """An upload is only a link in the text. Links to anywhere else are never followed."""
        links = _Links()
        links.feed(post.body_html or "")
        return [
            Attachment(filename=unquote(url.partition("?")[0].rpartition("/")[2]), url=url)
            for attribute, url in dict.fromkeys(links.found)
            if url.startswith(self._places.get(attribute, ()))
        ]


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[str, str]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found += [(name, value) for name, value in attrs if value]


class GitHubFeed(ForgeFeed):
    issue_query: ClassVar[Query] = {"sort": "updated"}
    history_path = "/events"
    hook_fields: ClassVar[dict[str, str]] = {"name": "web"}


class GitHubIngestor(ForgeIngestor):
    """Signed in X-Hub-Signature-256. Takes the events for issues, pull requests, checks and pushes."""

    title = "GitHub"
    signature_header = "X-Hub-Signature-256"
    event_header = "X-GitHub-Event"

    def _labelled(self, delivery: Delivery) -> NewTicket | None:
        added = {"labeled": delivery.label, "typed": delivery.type}.get(delivery.action)
        return delivery.issue.ticket(delivery.repository.full_name, only=added.name) if added else None
