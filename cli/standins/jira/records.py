"""What the stand-in Jira holds. Tests and the demo read and change these directly."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

STATUS_IDS = {"To Do": "10000", "In Progress": "3", "In Review": "10001", "Done": "10002"}
PERMISSIONS = ("BROWSE_PROJECTS", "ADD_COMMENTS", "LINK_ISSUES", "TRANSITION_ISSUES", "EDIT_ISSUES")


@dataclass
class Transition:
    id: str
    name: str
    to: str
    required_fields: tuple[str, ...] = ()
    only_from: str | None = None


def _usual_workflow() -> list[Transition]:
    return [
        Transition("11", "Reopen", "To Do"),
        Transition("21", "Start work", "In Progress"),
        Transition("31", "Submit for review", "In Review"),
        Transition("41", "Finish", "Done"),
    ]


@dataclass
class Project:
    """Each transition is offered from every status but the one that it leads to, unless it names one."""

    id: str
    key: str
    service_desk: bool = False
    issue_types: tuple[str, ...] = ("Bug", "Task", "Story")
    permissions: set[str] = field(default_factory=lambda: set(PERMISSIONS))
    transitions: list[Transition] = field(default_factory=_usual_workflow)


@dataclass
class Comment:
    body: str
    own: bool = False
    internal: bool = False
    restricted_to: str | None = None
    author: str = "reporter"
    created: datetime = field(default_factory=lambda: datetime.now(UTC), compare=False)
    id: int = field(default_factory=count(10_000).__next__, compare=False)


@dataclass
class Attachment:
    id: str
    filename: str
    content: bytes


@dataclass
class Link:
    url: str
    title: str
    global_id: str | None


@dataclass
class Sprint:
    id: int
    name: str
    is_open: bool = True


@dataclass
class Issue:
    id: str
    key: str
    project: Project
    summary: str
    description: str
    issue_type: str
    components: list[str]
    comments: list[Comment]
    attachments: list[Attachment]
    status: str = "To Do"
    labels: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    former_keys: list[str] = field(default_factory=list)
    sprints: list[Sprint] = field(default_factory=list)
    created: datetime = field(default_factory=lambda: datetime.now(UTC))

    reporter: str = "reporter"

    @property
    def updated(self) -> datetime:
        return max([self.created, *(comment.created for comment in self.comments)])

    def transitions(self) -> list[Transition]:
        if "TRANSITION_ISSUES" not in self.project.permissions:
            return []
        return [
            way
            for way in self.project.transitions
            if way.to != self.status and way.only_from in (None, self.status)
        ]


@dataclass
class Webhook:
    url: str
    secret: str | None = None
    events: list[str] = field(default_factory=lambda: ["jira:issue_created"])
    name: str = "Webhook"
    jql: str = ""  # kept, not evaluated
