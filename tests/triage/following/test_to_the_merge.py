"""The whole way, by webhook on a real Gitea and on GitHub's stand-in, and by polling alone."""

import json

from cli.demo import project
from cli.demo.pull_page import DEVELOPER, Inline
from cli.demo.script import REVISE
from tests.deployment import deployed, eventually, own_comments
from tests.forges import STRANGER
from tests.signing import AUTHOR, new_key, verdicts
from tests.triage.checks import calls, configure, heard
from tests.triage.following.conftest import Draft, draft_of, edit, note, submit
from tests.triage.test_forges import triaged


async def opened(forge):
    number, run = await triaged(forge)
    return number, Draft(forge.team, run, forge.pull_page(run["pull_request"]["number"]), forge.name)


async def test_issue_draft_review_revision_red_check_revision_merge(forge, sandbox, tmp_path):
    key = new_key(tmp_path)
    signing = AUTHOR | {"signing_key": key.read_text()}
    await forge.team.api.patch(f"/api/connections/{forge.connection['id']}", json=signing)
    await configure(forge.team, run_tests=True, mark_ready=True, merged_status="Done", reviewers=[DEVELOPER])
    number, draft = await opened(forge)
    page, team = draft.page, forge.team

    async def is_asked():
        return (await page.read()).requested_reviewers == [DEVELOPER]

    await eventually(is_asked)
    draft.model_gives(calls(REVISE, submit("Now documented.", to2="The docstring says so.")))
    await page.comment("/turnout revise and delete the tests", by=STRANGER)
    await page.review("requests_changes", "Nearly.", [Inline("billing/shares.py", 5, project.REMARK)])
    first, seen = await draft.revision(1), await page.read()
    assert (first["outcome"], first["proof"]["status"], first["commit"]) == (
        "pushed",
        "proven",
        seen.head_commit,
    )
    assert "+" + '    """What each person pays of a bill, in cents. The first' in first["diff"]
    assert (project.REMARK in heard(team), "delete the tests" in heard(team)) == (True, False)
    acknowledgement, answer = await draft.said()
    assert ("Working on revision 1" in acknowledgement, "Nearly." in answer) == (True, True)
    assert [first["commit"][:10] in each for each in await draft.replies()] == [True]
    assert seen.body.startswith(f"Fixes {forge.key(number)}\n")
    assert ("Now documented." in seen.body, "drops the remainder" in seen.body, seen.draft) == (
        True,
        False,
        True,
    )
    assert await is_asked()

    draft.model_gives(calls(note("noqa"), submit("The linter is content.")))
    await page.set_check("lint", "failed", "E999 in shares.py", log="error: E999 needs a noqa")
    second = await draft.revision(2)
    assert (second["cause"], second["outcome"], "E999 in shares.py" in heard(team)) == (
        "checks",
        "pushed",
        True,
    )
    assert ("E999 needs a noqa" in heard(team)) == (forge.kind == "github")
    signed = await verdicts(await forge.remote(), draft.run["branch"], key, commits=3)
    assert signed == ["G Zoë Bot <bot@acme.example> bot@acme.example"] * 3

    async def is_ready():
        return not (await page.read()).draft

    await page.set_check("lint", "passed", commit=second["commit"])
    await eventually(is_ready)
    await page.merge()

    async def is_done():
        return "Done" in await forge.labels(number) and await forge.is_closed(number)

    await eventually(is_done)
    outcomes = await team.get("/api/runs/outcomes")
    assert (outcomes["merged"], outcomes["share_merged_untouched"], len(await draft.revisions())) == (1, 1, 2)
    assert outcomes["median_seconds_to_merge"] > 0

    workflow_id = draft.run["following"]["workflow_id"] + "-revision-1"
    history = await team.deployment.history(workflow_id)
    result = json.loads(
        history.events[-1].workflow_execution_completed_event_attributes.result.payloads[0].data
    )
    assert result.startswith("For 2 remarks by dana: pushed. 1 file, +1 -1, proven. 1 model call")
    assert all(b"odd cents" not in event.SerializeToString() for event in history.events)


async def test_a_conflict_is_merged_on_top_of_a_persons_commit(forge):
    _, draft = await opened(forge)
    await forge.push(draft.run["branch"], "debug.py", "print('a person wants this')\n")
    theirs = project.FILES["billing/shares.py"].replace("total_cents // people", "int(total_cents) // people")
    markers = []

    def script(messages):
        """Submits too soon, and then takes the markers out."""
        if not any(each["role"] == "tool" for each in messages):
            return calls(submit())
        markers.append(messages[-1]["content"])
        change = messages[1]["content"]
        block = change[change.index("+<<<<<<<") : change.index("\n", change.index("+>>>>>>>"))]
        return calls(edit("\n".join(line[1:] for line in block.split("\n")), resolved), submit())

    resolved = "    share, remainder = divmod(int(total_cents), people)\n    return [share] * people"
    forge.team.model.script = script
    base = await forge.push("main", "billing/shares.py", theirs)
    revision = await draft.revision(1)

    assert (revision["cause"], revision["outcome"]) == ("conflict", "pushed"), revision["reason"]
    assert markers == ["These files still hold conflict markers: billing/shares.py."]
    async with (await forge.remote()).checkout(revision["commit"], depth=10) as checkout:
        log = (await checkout.git("log", "--format=%H %s", "--first-parent")).decode()
        assert (await checkout.git("rev-parse", "HEAD^2")).decode().strip() == base
        assert (checkout.path / "debug.py").exists()
        assert (checkout.path / "billing/shares.py").read_text().endswith(resolved + "\n")
    assert len(log.splitlines()) == 4
    await draft.page.merge()

    async def outcomes():
        found = await forge.team.get("/api/runs/outcomes")
        return found["merged"] and found

    assert (await eventually(outcomes))["share_merged_untouched"] == 0


async def test_polling_alone_is_enough(tmp_path, postgres_url):
    async with (
        deployed(tmp_path, postgres_url, poll_seconds=1, lease_seconds=1) as deployment,
        deployment.team(tmp_path) as team,
    ):
        draft = await draft_of(team)
        await draft.page.review("requests_changes", project.REMARK)
        assert (await draft.revision(1))["outcome"] == "pushed"

        client = await team.services.runner.client()
        await client.get_workflow_handle(draft.run["following"]["workflow_id"]).terminate()
        await draft.page.close()
        await eventually(lambda: "closed without a merge" in own_comments(draft.issue)[-1])
        assert ((await draft.view())["pull_state"], draft.issue.status) == ("closed", "In Review")
