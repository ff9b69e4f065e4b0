import base64
from io import BytesIO

from PIL import Image

from cli.standins.server import Reply
from tests.deployment import own_comments
from turnout.triage.records import Ticket
from turnout.triage.ticket_file import with_linked_images


def picture(size=(40, 30), mode="RGB", kind="PNG"):
    Image.new(mode, size).save(file := BytesIO(), kind)
    return file.getvalue()


async def test_images_are_scaled_and_counted_and_the_rest_are_named(tmp_path):
    files = {
        "small.png": picture(),
        "wide shot.png": picture((5000, 100), "RGBA"),
        "cut.png": picture((300, 300))[:80],
        "page.png": b"<html>Sign in</html>",
        "vast.png": picture((9000, 9000), "1"),
        "heavy.png": picture() + bytes(11 * 2**20),
        "../outside.png": picture(),
        **{f"{n}.jpg": picture(kind="JPEG") for n in range(4)},
    }
    (folder := tmp_path / "ticket").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    links = " ".join(f"![a]({name.replace(' ', '%20')})" for name in files)
    filed = await with_linked_images(Ticket(key="bug", summary="Look", description=links), folder)

    assert filed.ticket.screenshots == ["small.png", "wide shot.png", "0.jpg", "1.jpg", "2.jpg"]
    small, wide = (base64.b64decode(each.data) for each in filed.screenshots[:2])
    assert (small, Image.open(BytesIO(wide)).size) == (files["small.png"], (2000, 40))
    causes = ["cut.png (a broken", "page.png (a broken", "vast.png (over 40", "heavy.png (over 10 MiB"]
    causes += ["../outside.png (not a file in", "3.jpg (only the first 5"]
    assert [line[: len(cause)] for line, cause in zip(filed.ticket.unread, causes, strict=True)] == causes


async def test_a_run_says_that_its_model_did_not_see_the_screenshots(one_team):
    refusal = Reply(400, {"error": {"message": "This model does not support image input."}})
    one_team.model.interfere(
        "POST", ".*", lambda *_: refusal, when=lambda request: b"data:image" in request.body
    )
    issue, run = await one_team.triage()

    unseen = "screenshot.png (the model cannot see images)"
    assert (run["status"], run["ticket"]["unread"]) == ("succeeded", [unseen])
    assert unseen in own_comments(issue)[0]
    assert unseen in one_team.pulls()[0].body
