import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.knowledge.samples import pdf, word
from tests.properties import quick
from turnout.code.edits import replace_once
from turnout.core.errors import Malformed
from turnout.core.roles.tracker import Attachment, Download
from turnout.core.text_files import decoded, log_to_text, to_text
from turnout.triage.attachments import FiledTicket
from turnout.triage.conventions import read_conventions
from turnout.triage.records import Ticket
from turnout.triage.ticket_file import ticket_from_file

SAVED = [
    ("cp1250", "Dovolenou je nutné nahlásit předem."),
    ("iso8859-2", "Zażółć gęślą jaźń, wniosek urlopowy składa się wcześniej."),
    ("cp1251", "Заявление на отпуск подаётся заранее."),
    ("cp1252", "Søknad om ferie må sendes på forhånd."),
    ("cp1252", "The total is £5 too high."),
    ("cp1254", "İzin talebi önceden yapılmalıdır, değil mi?"),  # noqa: RUF001
    ("shift_jis", "休暇は事前に申請してください。"),
    ("gbk", "请提前申请休假。经理会在三天内批准。"),
    ("euc_kr", "휴가는 미리 신청해야 합니다."),
    ("koi8-u", "Заяву про відпустку треба подати заздалегідь."),
    ("cp866", "Системе не удаётся найти файл."),
    ("mac-roman", "Die Größe der Datei überschreitet das zulässige Maß."),
    ("iso2022_jp", "休暇は事前に申請してください。"),
    *((encoding, "Le café est fermé.") for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
]


async def attached(content, name="app.log", media_type="text/plain", times=1):
    async def fetch(attachment, *, max_bytes):
        return Download(content, media_type)

    filed = FiledTicket(Ticket(key="bug", summary="Look", description=""))
    for _ in range(times):
        await filed.attach(Attachment(filename=name, url=name, media_type=media_type), fetch)
    return filed.ticket


@pytest.mark.parametrize(("encoding", "text"), SAVED)
async def test_ordinary_encodings_are_read_wherever_they_come_from(encoding, text, tmp_path):
    content = text.encode(encoding)
    for name in ("bug.md", "AGENTS.md"):
        (tmp_path / name).write_bytes(content)
    ticket = await attached(content)

    assert decoded(content, "file") == to_text(content) == log_to_text(content) == text
    assert ticket_from_file(tmp_path / "bug.md").summary == ticket.attachments[0].text == text
    assert bool(ticket.warnings) == (not encoding.startswith("utf"))
    assert read_conventions(tmp_path, ["a.py"]).agents == f"AGENTS.md:\n{text}"


@quick
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\x1b\ufeff")))
@example('<meta charset="windows-1250">předem')
@example('(format t "~{abcd~}") +AGE-')
def test_utf_8_is_never_taken_for_anything_else(text):
    assert to_text(text.encode()) == log_to_text(text.encode()) == text


async def test_an_attachment_may_have_colours_and_a_binary_one_is_named():
    coloured = await attached("\x1b[31mŽádost se podává předem.\x1b[0m\r\n".encode("cp1250"))

    assert coloured.attachments[0].text == "Žádost se podává předem.\n"
    assert coloured.warnings[0].startswith("app.log was read as Windows-1250")
    assert (await attached(bytes(range(256)))).unread == [
        "app.log (binary, or text that is damaged by NUL bytes)"
    ]


async def test_word_and_pdf_attachments_are_read_as_uploads_are():
    report = await attached(word(), "Report.DOCX", "application/octet-stream")
    traces = await attached(pdf(f"It fails with ghp_{'a1B2' * 9}"), "trace", "application/pdf", times=6)
    scan = await attached(pdf(""), "scan.pdf", "application/pdf")

    assert "Příručka > Leave\nAsk předem & <early>." in report.attachments[0].text
    assert report.warnings == ["Report.DOCX: Its pictures cannot be searched."]
    assert [each.text for each in traces.attachments] == ["It fails with [REDACTED]"] * 5
    assert traces.unread == ["trace (only the first 5 PDF and Word files are read)"]
    assert "no text layer" in scan.unread[0]


def test_utf_16_loses_its_colours_and_no_letter():
    assert decoded("\x1b[31m甄嬛业务\x1b[0m 嬛捭".encode("utf-16"), "log") == "甄嬛业务 嬛捭"


def test_each_program_in_a_log_may_have_its_own_encoding():
    lines = {"utf-8": "✓ splits a bill\n", "cp1251": "Системе не удаётся найти файл.\n"}

    assert log_to_text(b"".join(text.encode(each) for each, text in lines.items())) == "".join(lines.values())


@pytest.mark.parametrize(
    ("start", "encoding", "new"),
    [
        (b"", "utf-8", "předem"),
        ("# Žádost se podává předem.\n".encode("cp1250"), "cp1250", "předem"),
        ("\ufeff# é\n".encode(), "utf-8", "é"),
        ("\ufeff# é\n".encode("utf-16-le"), "utf-16-le", "é"),
        # Windows spells 髙 so, and Python in another way.
        (b"# \xfb\xfc" + "橋さんの休暇は事前に申請してください。\n".encode("cp932"), "cp932", "休暇"),
        (b"# \x01\x02\x03\xff\n", "utf-8", "é"),
    ],
)
def test_an_edit_is_written_in_the_files_encoding_and_keeps_its_other_bytes(start, encoding, new):
    before, after = (start + f"say('{each}')\n".encode(encoding) for each in ("old", new))

    assert replace_once("a.py", before, "old", new) == after


def test_the_only_accent_may_come_late():
    text = "nothing but plain words\n" * 20_000 + "le café est prêt"

    assert decoded(text.encode("cp1252"), "file") == text


def test_a_coloured_log_that_was_cut_inside_a_letter_stays_as_it_was():
    log = "\x1b[31mchyba\x1b[0m: žádost se podává předem\n" * 20

    assert to_text((log + "ř").encode()[:-1]) == log + "\ufffd"


def test_a_binary_file_is_refused_by_name():
    with pytest.raises(Malformed, match=r"logo\.png is not text"):
        decoded(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "logo.png")
