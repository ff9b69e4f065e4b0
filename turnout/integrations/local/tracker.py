from turnout.core.errors import NotFound, Refused
from turnout.core.roles.tracker import Attachment, Download, Issue, IssueComment, Person
from turnout.triage.dry_run import Unwritten
from turnout.triage.records import Ticket


class TicketFile(Unwritten):
    """One ticket, as the command read it from its file. The run's report takes the place of comments."""

    def __init__(self, ticket: Ticket | None) -> None:
        self._ticket = ticket

    async def myself(self) -> Person:
        return Person(id="turnout", name="Turnout")

    async def issue(self, key: str) -> Issue:
        if not (ticket := self._ticket) or key != ticket.key:
            raise NotFound(f"The ticket file is not {key}.")
        return Issue(id=key, key=key, project_key="", summary=ticket.summary, description=ticket.description)

    async def comments(self, key: str) -> list[IssueComment]:
        return []

    async def download(self, attachment: Attachment, *, max_bytes: int) -> Download:
        raise NotFound("A ticket file's images are read with it.")

    async def is_trusted(self, person: Person | None, repository: str) -> bool:
        return True

    async def is_member(self, person: Person, group: str) -> bool:
        return False

    async def matches(self, issue: Issue, query: str) -> bool:
        raise Refused("A ticket file cannot be checked against a filter.")
