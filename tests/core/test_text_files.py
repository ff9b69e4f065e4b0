import pytest

from turnout.core.errors import Malformed
from turnout.core.text_files import decoded, to_text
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
    *((encoding, "Le café est fermé.") for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
]


@pytest.mark.parametrize(("encoding", "text"), SAVED)
def test_ordinary_encodings_are_read(encoding, text, tmp_path):
    (file := tmp_path / "bug.md").write_bytes(text.encode(encoding))

    assert decoded(file.read_bytes(), "file") == to_text(file.read_bytes()) == text
    assert ticket_from_file(file).summary == text


def test_the_only_accent_may_come_late():
    text = "nothing but plain words\n" * 20_000 + "le café est prêt"

    assert decoded(text.encode("cp1252"), "file") == text


def test_a_coloured_log_that_was_cut_inside_a_letter_stays_as_it_was():
    log = "\x1b[31mchyba\x1b[0m: žádost se podává předem\n" * 20

    assert to_text((log + "ř").encode()[:-1]) == log + "\ufffd"


def test_a_binary_file_is_refused_by_name():
    with pytest.raises(Malformed, match=r"logo\.png is not text"):
        decoded(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "logo.png")
