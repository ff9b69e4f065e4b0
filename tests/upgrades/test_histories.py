"""Runs that an earlier release started must carry on under this one."""

from typing import get_type_hints

import pytest
from temporalio import activity, workflow
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer

from tests.upgrades.formats import FORMATS, read
from turnout.core.jobs import ROUTING_QUEUE, WORKER_QUEUES
from worker.workers import SANDBOX, served_on
from workflows.interceptor import WaitForSlot

# Released activities that no saved history schedules. Runs in flight call them by these names all the same.
UNRECORDED = {
    *("decide_route", "route_without_model", "prepare_triage", "park_request", "fail_request"),
    *("plan_recipe", "abandon_comment", "fail_sprint", "give_up_in_channel"),
}


@pytest.fixture
def served(on_sqlite):
    return {queue: served_on(queue, on_sqlite.services) for queue in (ROUTING_QUEUE, *WORKER_QUEUES)}


def saved(folder):
    return [WorkflowHistory.from_json(*each) for each in read(folder / "histories.json.gz")]


def start_of(history):
    return history.events[0].workflow_execution_started_event_attributes


def stages(history):
    """The history as a worker found it at each of its turns, and as it was saved."""
    for number, event in enumerate(history.events, 1):
        if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED:
            yield WorkflowHistory(history.workflow_id, history.events[:number])
    yield history


async def replay(workflows, histories):
    async def each():
        for history in histories:
            yield history

    replayer = Replayer(
        workflows=workflows,
        data_converter=pydantic_data_converter,
        workflow_runner=SANDBOX,
        interceptors=[WaitForSlot()],
    )
    await replayer.replay_workflows(each())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
async def test_every_saved_history_replays_finished_and_from_each_point_in_mid_run(folder, served):
    for queue, (workflows, _) in served.items():
        histories = [each for each in saved(folder) if start_of(each).task_queue.name == queue]
        await replay(workflows, [stage for each in histories for stage in stages(each)])

    assert {start_of(each).task_queue.name for each in saved(folder)} <= served.keys()


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
async def test_every_activity_that_was_waiting_is_still_served_with_its_input(folder, served):
    """A replay does not look at either."""
    names = set()
    for history in saved(folder):
        _, functions = served[start_of(history).task_queue.name]
        known = {activity._Definition.must_from_callable(each).name: each for each in functions}
        for event in history.events:
            if name := (scheduled := event.activity_task_scheduled_event_attributes).activity_type.name:
                shapes = [shape for key, shape in get_type_hints(known[name]).items() if key != "return"]
                await pydantic_data_converter.decode(scheduled.input.payloads, shapes)
                assert len(scheduled.input.payloads) == len(shapes), name
                names.add(name)

    assert "read_ticket" in names


def test_every_activity_is_guarded_against_a_new_name(served):
    ours = {activity._Definition.must_from_callable(each).name for _, own in served.values() for each in own}
    events = [event for history in saved(FORMATS[-1]) for event in history.events]
    recorded = {event.activity_task_scheduled_event_attributes.activity_type.name for event in events}

    assert ours - recorded == UNRECORDED


def test_every_workflow_has_a_saved_history(served):
    ours = {workflow._Definition.must_from_class(each).name for kinds, _ in served.values() for each in kinds}

    assert ours <= {start_of(each).workflow_type.name for each in saved(FORMATS[-1])}


@workflow.defn(name="BugTriage", sandboxed=False)
class Reordered:
    @workflow.run
    async def run(self, job: dict) -> None:
        await workflow.sleep(1)


async def test_a_workflow_whose_steps_changed_is_caught():
    triages = [each for each in saved(FORMATS[0]) if start_of(each).workflow_type.name == "BugTriage"]

    with pytest.raises(workflow.NondeterminismError):
        await replay([Reordered], triages)
