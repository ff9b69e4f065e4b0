import threading

from cli.demo import project
from cli.standins.model import Calls
from tests.deployment import own_comments


def assert_fixed_once(team, issue, run):
    assert run["status"] == "succeeded", run["ending"]
    assert (len(team.github.pulls(project.NAME)), team.branches()) == (1, ["fix/PILOT-1"])
    assert (len(own_comments(issue)), len(issue.links), issue.status) == (2, 1, "In Review")


def assert_undone(team, issue, run, *, status="failed"):
    assert (run["status"], team.pulls(), team.branches(), issue.status) == (status, [], [], "To Do")
    *plan, outcome = own_comments(issue)
    assert len(plan) <= 1
    assert "*Next:*" in outcome
    return outcome


def hold(service, method, path):
    """Stop the next such call after it has taken effect. Gives the events `reached` and `release`."""
    reached, release = threading.Event(), threading.Event()

    def act(request, serve):
        reply = serve()
        reached.set()
        release.wait(90)
        return reply

    service.interfere(method, path, act, times=1)
    return reached, release


async def configure(team, **options):
    for repository in await team.items("/api/repositories"):
        response = await team.api.patch(f"/api/repositories/{repository['id']}/options", json=options)
        assert response.status_code == 200, response.text


def calls(*each):
    return Calls(list(each))


def replying(team, *replies):
    """The model gives these replies in turn, and then repeats the last."""
    left = list(replies)
    team.model.script = lambda messages: left.pop(0) if len(left) > 1 else left[0]


def heard(team):
    contents = [each["content"] for request in team.model.requests for each in request["messages"]]
    parts = [part for each in contents for part in (each if isinstance(each, list) else [{"text": each}])]
    return "\n".join(part.get("text") or "" for part in parts)
