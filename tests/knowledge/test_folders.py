from pathlib import Path

from activities.polling import PollingActivities
from tests.deployment import eventually
from tests.knowledge.samples import commit, pdf
from turnout.knowledge import folder_sync

FOLDERS = "/api/document-folders"


async def settled(team, folder, status):
    async def probe():
        now = await team.get(f"{FOLDERS}/{folder['id']}")
        return now["status"] == status and now

    return await eventually(probe)


async def documents(team):
    return {each["name"].removeprefix("acme/billing/"): each for each in await team.items("/api/documents")}


async def test_a_folder_follows_its_repository(team, monkeypatch):
    files = {
        "docs/leave.md": b"Leave is 25 days.",
        "docs/old.txt": b"Leave is unpaid.",
        "docs/same.md": b"Hi",
    }
    commit(team, files | {"docs/scan.pdf": pdf("Leave"), "docs/logo.png": b"\0", "docs2/other.md": b"Leave"})
    (repository,) = await team.items("/api/repositories")
    folder = await team.post(FOLDERS, repository_id=repository["id"], path=" ./docs/")
    await settled(team, folder, "synced")
    before = await documents(team)
    assert before.keys() == {*files, "docs/scan.pdf"}
    assert (await team.api.delete(f"/api/documents/{before['docs/same.md']['id']}")).status_code == 409
    for path, status in {"docs/cs": 409, "": 409, "../docs": 422}.items():
        refused = await team.api.post(FOLDERS, json={"repository_id": repository["id"], "path": path})
        assert refused.status_code == status

    changes = {
        "docs/leave.md": b"Leave is 27 days.",
        "docs/old.txt": None,
        "docs/cs/žádost.txt": "Leave: žádost se podává předem.".encode("cp1250"),
        "docs/scan.pdf": pdf(""),
        "docs/link.md": Path("../docs2/other.md"),
    }
    commit(team, changes)
    monkeypatch.setattr(team.services.poller, "workspaces", no_tickets)
    await PollingActivities(team.services).poll()
    partial = await settled(team, folder, "partial")
    found = await team.post("/api/documents/search", query="leave", mode="keyword")
    assert {each["text"] for each in found["items"]} == {
        "Leave is 27 days.",
        "Leave: žádost se podává předem.",
    }
    assert (await documents(team))["docs/same.md"] == before["docs/same.md"]
    assert [each["reason"][:26] for each in partial["unread"]] == [
        "docs/link.md is a link, an",
        "docs/scan.pdf has no text ",
    ]

    with monkeypatch.context() as patch:
        patch.setattr(folder_sync, "MAX_FILES", 1)
        await team.post(f"{FOLDERS}/{folder['id']}/sync")
        failed = await settled(team, folder, "failed")
    assert "the limit is 1" in failed["failure"]
    assert (failed["documents"], failed["synced_at"]) == (3, partial["synced_at"])

    await team.services.folder_sync.run(team.caller.workspace_id, folder["id"])
    assert await settled(team, folder, "failed") == failed

    options = f"/api/repositories/{repository['id']}/options"
    for branch, status in [("gone", "failed"), ("main", "partial")]:
        await team.api.patch(options, json={"base_branch": branch})
        await team.services.folder_sync.run(team.caller.workspace_id, folder["id"])
        assert (await settled(team, folder, status))["documents"] == 3

    its_repository = f"/api/repositories/{repository['id']}"
    deletions = [its_repository, f"{FOLDERS}/{folder['id']}", its_repository]
    assert [(await team.api.delete(each)).status_code for each in deletions] == [409, 204, 204]
    assert (await team.items(FOLDERS), await documents(team)) == ([], {})


async def test_a_secret_in_a_synced_file_is_neither_stored_nor_downloaded(one_team):
    token = f"ghp_{'a1B2' * 9}"
    commit(one_team, {"docs/a.html": f"<p>Café</p><!-- {token} -->".encode(), "docs/b.pdf": pdf(token)})
    (repository,) = await one_team.items("/api/repositories")
    folder = await one_team.post(FOLDERS, repository_id=repository["id"], path="docs")

    (unread,) = (await settled(one_team, folder, "partial"))["unread"]
    (page,) = (await documents(one_team)).values()
    download = await one_team.api.get(page["download_path"])
    assert download.content.decode("utf-8-sig") == "<p>Café</p><!-- [REDACTED] -->"
    assert "masked" in page["warnings"][0]
    assert unread["reason"].startswith("docs/b.pdf seems to hold a secret")


async def no_tickets():
    return []
