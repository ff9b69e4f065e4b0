from playwright.async_api import expect

from tests.knowledge.samples import commit, pdf, word
from tests.web.browser import MARKUP

CZECH = "Žádost se podává předem."


async def test_documents_are_read_or_say_why_not_and_have_versions(each_tab, one_team):
    tab = each_tab

    async def upload(name, content):
        async with tab.page.expect_file_chooser() as opened:
            await tab.activate(tab.field("file"))
        await (await opened.value).set_files({"name": name, "mimeType": "text/plain", "buffer": content})
        await tab.press("Upload")

    tab.expected.append("422")
    await tab.page.goto("/setup/documents")
    await upload("scan.pdf", pdf(""))
    await tab.sees("scan.pdf has no text layer")
    await upload("leave.txt", b"Ask afterwards.")
    await expect(tab.button("Delete leave.txt")).to_be_visible()
    await upload("leave.txt", CZECH.encode("cp1250"))
    await tab.sees("leave.txt was read as Windows-1250")
    found = await one_team.post("/api/documents/search", query="afterwards předem", mode="keyword")
    assert [each["text"] for each in found["items"]] == [CZECH]

    await tab.follow("Versions of leave.txt")
    await tab.sees("Replaced")
    await tab.is_sound()
    async with tab.page.expect_download() as started:
        await tab.follow("Download version 1")
    assert (await (await started.value).path()).read_text() == "Ask afterwards."

    commit(one_team, {"docs/rules.docx": word(), f"docs/{MARKUP}.md": b""})
    await tab.fill("/setup/documents/new", path="docs")
    await tab.press("Sync")
    await tab.sees("acme/billing/docs/rules.docx")
    await tab.sees(f"docs/{MARKUP}.md is empty.")
    await tab.is_sound()

    commit(one_team, {"docs/rules.docx": None, f"docs/{MARKUP}.md": None})
    await tab.press("Sync now")
    await tab.sees("acme/billing has no documents in docs")
    await tab.press("Delete the copy of acme/billing/docs", confirm=True)
    await expect(tab.button("Sync now")).to_have_count(0)
    await tab.press("Delete leave.txt", confirm=True)
    await tab.sees("No documents yet")
