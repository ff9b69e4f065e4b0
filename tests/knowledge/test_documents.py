import pytest

from tests.deployment import eventually
from tests.knowledge.samples import HANDBOOK, pdf
from turnout.knowledge import storing
from turnout.knowledge.reading import MAX_FILE_BYTES


async def upload(team, name, content):
    response = await team.api.post("/api/documents", files={"file": (name, content)})
    assert response.status_code == 201, response.text
    return response.json()


async def search(team, query, **options):
    return (await team.post("/api/documents/search", query=query, **options))["items"]


async def embedded(team):
    async def done():
        return not (await team.post("/api/documents/search", query="any"))["awaiting_embedding"]

    await eventually(done)


async def test_a_document_from_upload_to_deletion(team):
    assert await search(team, "leave") == []
    handbook = await upload(team, "C:\\docs\\handbook.md", HANDBOOK.encode())
    content = pdf("Welcome.", "Visitors park behind the warehouse.")
    guide = await upload(team, "Büro guide.pdf", content)
    assert (await upload(team, "Büro guide.pdf", content))["id"] == guide["id"]
    assert [each["name"] for each in await team.items("/api/documents")] == ["Büro guide.pdf", "handbook.md"]
    await embedded(team)

    best = (await search(team, "how much vacation can I take?"))[0]
    assert (best["document"], best["heading"]) == ("handbook.md", "Handbook > Leave")
    assert "27 days" in best["text"]
    assert await search(team, "how much vacation can I take?", mode="keyword") == []
    assert (await search(team, "zx-4471"))[0]["heading"] == "Handbook > Expenses"
    assert (await search(team, "where to put my car", mode="semantic"))[0]["page"] == 2
    assert await search(team, "photosynthesis") == []
    assert await search(team, "warehouse", mode="keyword", document_id=handbook["id"]) == []
    assert len(await team.items(f"/api/documents/{handbook['id']}/passages", cursor=0)) == 2

    download = await team.api.get(guide["download_path"])
    assert download.content == content
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''B%C3%BCro%20guide.pdf"
    assert (await team.api.delete(f"/api/documents/{guide['id']}")).status_code == 204
    assert await search(team, "warehouse", mode="keyword") == []


async def test_an_upload_is_a_new_version_of_what_its_sender_may_delete(team, monkeypatch):
    async def says(days, api=team.api):
        sent = {"name": "Leave.md", "content": f"Leave is {days} days."}
        return (await api.post("/api/documents/text", json=sent)).json()

    async def searched():
        return sorted(each["text"].split()[2] for each in await search(team, "leave", mode="keyword"))

    first = await says(25)
    assert await searched() == ["25"]
    with monkeypatch.context() as patch:
        patch.setattr(storing, "MAX_WORKSPACE_PASSAGES", 1)
        second = await says(27)
    assert (second["version"], await says(27), await searched()) == (2, second, ["27"])
    assert (await team.api.get(first["download_path"])).text == "Leave is 25 days."
    assert (await team.api.post("/api/documents", files={"file": ("Leave.md", b"")})).status_code == 422

    async with team.deployment.client(await team.member()) as member:
        assert ([(await says(days, member))["version"] for days in (98, 99)]) == [1, 2]
    await team.post("/api/documents/generate", title="Leave", content="Leave is 50 days.", searchable=True)
    assert await searched() == ["27", "50", "99"]

    last = await says(25)
    assert (await searched(), await team.items("/api/documents")) == (["25"], [last])
    assert (await team.get("/api/reports/workspace"))["documents"] == 1
    versions = await team.items(f"/api/documents/{first['id']}/versions")
    assert [each["replaced_by"] for each in versions] == [None] + [last["id"]] * 5
    await team.api.delete(f"/api/documents/{second['id']}")
    assert await searched() == ["25"]
    await team.api.delete(f"/api/documents/{last['id']}")
    assert ((await team.api.get(first["download_path"])).status_code, await searched()) == (404, [])


async def test_words_alone_serve_until_the_encoder_is_back(one_team, monkeypatch):
    async def none():
        return None

    with monkeypatch.context() as patch:
        patch.setattr(one_team.services.embeddings, "encoder", none)
        await one_team.post("/api/documents/text", name="handbook.md", content=HANDBOOK)
        await one_team.post("/api/memories", text="I am allergic to peanuts")
        found = await one_team.post("/api/documents/search", query="deploying", mode="semantic")
        assert (found["mode"], found["items"][0]["heading"]) == ("keyword", "Handbook > Deployments")
        assert (await one_team.post("/api/memories/search", query="peanut"))["items"]
    await embedded(one_team)
    assert (await search(one_team, "vacation"))[0]["heading"] == "Handbook > Leave"
    assert (await one_team.post("/api/memories/search", query="which food must be avoided?"))["items"]


async def test_documents_stay_in_their_workspace(one_team, tmp_path):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    id = (await upload(one_team, "a.txt", f"The deploy token is {token}".encode()))["id"]
    assert token not in (await search(one_team, "deploy token"))[0]["text"]
    async with one_team.deployment.team(tmp_path, connect=False) as other:
        assert await search(other, "deploy token") == []
        for path in ("", "/download", "/passages"):
            assert (await other.api.get(f"/api/documents/{id}{path}")).status_code == 404
        assert (await other.api.delete(f"/api/documents/{id}")).status_code == 404
        narrowed = await other.api.post("/api/documents/search", json={"query": "token", "document_id": id})
        assert narrowed.status_code == 404
    async with one_team.deployment.client(await one_team.member()) as member:
        assert (await member.get(f"/api/documents/{id}")).status_code == 200
        assert (await member.delete(f"/api/documents/{id}")).status_code == 403


async def test_uploads_have_their_own_limits(one_team, monkeypatch):
    async def refusal(**request):
        response = await one_team.api.post("/api/documents", **request)
        return response.status_code, response.json()["detail"]

    await upload(one_team, "big.html", b"<p>Text</p><!-- " + b"padding " * 400_000 + b"-->")
    status, detail = await refusal(files={"file": ("a.txt", b"a" * (MAX_FILE_BYTES + 1))})
    assert (status, "25 MiB" in detail) == (413, True)
    assert "multipart" in (await refusal(json={"name": "a"}))[1]
    monkeypatch.setattr(storing, "MAX_WORKSPACE_PASSAGES", 3)
    assert "limit of 3 passages" in (await refusal(files={"file": ("a.md", HANDBOOK.encode())}))[1]
    assert len(await one_team.items("/api/documents")) == 1


@pytest.mark.parametrize("searchable", [False, True])
async def test_a_generated_page_keeps_text_as_text(one_team, searchable):
    content = "| Refunds |\n|---|\n| 12 |\n\n<script>alert(1)</script> ![x](https://example.invalid/x.png)"
    made = await one_team.post(
        "/api/documents/generate", title="Q3 <report>", content=content, format="html", searchable=searchable
    )
    page = (await one_team.api.get(made["download_path"])).text
    assert made["name"] == "Q3-report.html"
    assert "<td>12</td>" in page
    assert not any(tag in page for tag in ("<script", "<img", "<report"))
    assert bool(await search(one_team, "refunds")) == searchable
