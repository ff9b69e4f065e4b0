"""Where Gitea's issues differ from GitHub's."""

from datetime import timedelta
from typing import ClassVar

from turnout.core.roles.feed import NewTicket
from turnout.core.roles.tracker import Attachment, Download, Person
from turnout.integrations.forge.api import Query
from turnout.integrations.forge.feed import ForgeFeed
from turnout.integrations.forge.ingestor import Delivery, ForgeIngestor, NoNews
from turnout.integrations.forge.models import Post
from turnout.integrations.forge.tracker import ForgeTracker
from turnout.integrations.gitea.access import can_write
from turnout.integrations.gitea.client import GiteaClient

JUST_FILED = timedelta(hours=1)


class GiteaTracker(ForgeTracker):
    def __init__(self, client: GiteaClient) -> None:
        super().__init__(client)
        self._client = client

    async def myself(self) -> Person:
        return (await self._client.myself()).person

    async def _can_write(self, login: str, repository: str) -> bool:
        return await can_write(self._client, repository, login)

    async def download(self, attachment: Attachment, *, max_bytes: int) -> Download:
        return await self._client.download(attachment.url, max_bytes=max_bytes)

    def _attachments(self, post: Post) -> list[Attachment]:
        return [
            Attachment(filename=each.name, url=f"{self._client.site}/attachments/{each.uuid}", size=each.size)
            for each in post.assets or []
        ]


class GiteaFeed(ForgeFeed):
    issue_query: ClassVar[Query] = {"type": "issues"}
    history_path = "/timeline"
    hook_fields: ClassVar[dict[str, str]] = {"type": "gitea"}


class GiteaIngestor(ForgeIngestor):
    """Signed in X-Gitea-Signature. Takes the events for issues, pull requests, statuses and pushes."""

    title = "Gitea"
    signature_header = "X-Gitea-Signature"
    event_header = "X-Gitea-Event"

    def _labelled(self, delivery: Delivery) -> NewTicket | None:
        if delivery.action != "label_updated":
            return None
        issue = delivery.issue
        # Else tidying the labels of a hundred old bugs would start a hundred runs.
        if issue.created_at and issue.updated_at and issue.updated_at - issue.created_at > JUST_FILED:
            raise NoNews(
                "Gitea does not say which label of this older issue changed. The poll finds that out."
            )
        return issue.ticket(delivery.repository.full_name)
