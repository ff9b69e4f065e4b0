"""What the library hands to Temporal. Histories keep these, so they hold ids and names only,
and a new field needs a default."""

from typing import TYPE_CHECKING, Literal, Protocol
from uuid import UUID

from pydantic import BaseModel

if TYPE_CHECKING:
    from turnout.core.settings import Settings

ROUTING_QUEUE = "turnout-routing"
AGENT_QUEUE = "turnout-agents"
TRIAGE_QUEUE = "turnout-triage"
SCHEDULE_QUEUE = "turnout-schedules"
CHANNEL_QUEUE = "turnout-channels"  # its activities wait for agents, so they must not take the agents' slots
# The API serves the routing queue itself.
WORKER_QUEUES = (AGENT_QUEUE, TRIAGE_QUEUE, SCHEDULE_QUEUE, CHANNEL_QUEUE)

# `completed` also with a failure or a cancellation, and `stopped` if it was terminated.
WorkflowState = Literal["running", "completed", "stopped", "unknown"]


class Timing(BaseModel):
    """Workflow code cannot read settings, so its timers travel with the job."""

    step_attempts: int
    step_timeout_seconds: float
    heartbeat_timeout_seconds: float
    first_retry_seconds: float
    owed_seconds: float

    @classmethod
    def of(cls, settings: "Settings") -> "Timing":
        return cls.model_validate(settings, from_attributes=True)


class RequestJob(BaseModel):
    workspace_id: UUID
    request_id: UUID
    round: int  # each replay of a request is a new round
    source: str
    issue_key: str | None
    timing: Timing

    def workflow_id(self, prefix: str) -> str:
        return f"{prefix}-{self.issue_key or self.source}-{self.request_id}-{self.round}"


class TriageJob(BaseModel):
    workspace_id: UUID
    run_id: int
    issue_key: str
    attempt: int
    workflow_id: str
    queue: str
    timing: Timing
    request_id: UUID | None = None

    @property
    def title(self) -> str:
        return f"Triage of {self.issue_key}, attempt {self.attempt}"


class RecheckJob(BaseModel):
    job: TriageJob
    pause_seconds: list[float]  # between its checks


class PullJob(BaseModel):
    workspace_id: UUID
    run_id: int  # that opened it
    issue_key: str
    workflow_id: str
    timing: Timing


class RevisionJob(BaseModel):
    job: PullJob
    number: int
    why: str

    @property
    def workflow_id(self) -> str:
        return f"{self.job.workflow_id}-revision-{self.number}"


class TrainingJob(BaseModel):
    workspace_id: UUID
    timing: Timing


class PollJob(BaseModel):
    workspace_id: UUID
    timing: Timing
    folder_id: int | None = None  # a folder of documents is polled apart, so that no ticket waits for it

    @property
    def workflow_id(self) -> str:
        return f"poll-{self.workspace_id}" + (f"-folder-{self.folder_id}" if self.folder_id else "")


class SprintJob(BaseModel):
    workspace_id: UUID
    sprint_id: int
    write_labels: bool
    timing: Timing

    @property
    def workflow_id(self) -> str:
        return f"sprint-{self.sprint_id}-{self.workspace_id}"


class ChannelJob(BaseModel):
    workspace_id: UUID
    task_id: UUID
    timing: Timing

    @property
    def workflow_id(self) -> str:
        return f"channel-{self.task_id}"


class Runner(Protocol):
    """Starts and stops durable runs. Each method raises `Unavailable` while Temporal is down."""

    async def start_routing(self, job: RequestJob) -> bool:
        """Safe to repeat. False if this round has been run before and is over."""

    async def start_triage(self, job: TriageJob) -> None:
        """Does nothing if its workflow is running."""

    async def start_recheck(self, job: RecheckJob) -> None: ...

    async def state_of(self, workflow_id: str) -> WorkflowState: ...

    async def follow(self, job: PullJob) -> None:
        """Signals the pull request's workflow to read it now, and starts that workflow if needed."""

    async def start_training(self, job: TrainingJob) -> bool:
        """False if the workspace is being trained already."""

    async def start_poll(self, job: PollJob) -> None:
        """Does nothing while the same job's last round is still going."""

    async def start_sprint(self, job: SprintJob) -> None:
        """Replaces a run of the same sprint that is still going."""

    async def start_channel_task(self, job: ChannelJob) -> None:
        """Safe to repeat."""

    async def cancel(self, workflow_id: str) -> bool:
        """False if no such workflow is running."""

    async def signal(self, workflow_id: str, name: str) -> None:
        """Does nothing if no such workflow is running."""

    async def wait_for(self, workflow_id: str, seconds: float) -> None:
        """Until the workflow has ended, in whichever way, or the time is up."""

    async def longest_wait(self, queue: str) -> float:
        """How many seconds the oldest task has waited for a worker to take it."""

    async def ping(self) -> None: ...
