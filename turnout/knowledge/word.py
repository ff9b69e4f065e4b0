"""A Word file as HTML. It is unpacked in a process of its own, whose memory and time can be capped."""

import io
import os
import resource
import subprocess
import sys
from contextlib import suppress
from zipfile import ZipFile

from turnout.core.errors import Invalid, TooLarge

MAX_XML_MIB = 32
MAX_MEMORY_MIB = 2048
MAX_WORD_SECONDS = 120

_OLD_CONTAINER = b"\xd0\xcf\x11\xe0"  # of Word 97, and of any Office file with a password
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_TOO_LARGE, _CORRUPT = 3, 4
_LEFT_OUT = {"oMath": "equations", "altChunk": "embedded documents"}


def word_as_html(name: str, content: bytes) -> tuple[str, list[str]]:
    """With the kinds of content that were left out."""
    if content.startswith(_OLD_CONTAINER):
        if _ENCRYPTED in content:
            raise Invalid(f"{name} is encrypted. Save a copy without the password, and upload that.")
        raise Invalid(f"{name} is in the old format of Word 97-2003. Open it in Word, and save it as .docx.")
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(MAX_MEMORY_MIB)],
            env={"PYTHONPATH": os.pathsep.join(sys.path)},
            input=content,
            capture_output=True,
            timeout=MAX_WORD_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TooLarge(f"{name} takes more than {MAX_WORD_SECONDS} s to read. Split it.") from None
    if child.returncode == _CORRUPT:
        raise Invalid(
            f"{name} is corrupt or not a Word file ({child.stdout.decode()}). Save it from Word as .docx."
        )
    if child.returncode == _TOO_LARGE or child.returncode < 0:
        raise TooLarge(
            f"{name} unpacks to more than {MAX_XML_MIB} MiB of text and formatting, or takes more than "
            f"{MAX_MEMORY_MIB:,} MiB of memory to read. Split it."
        )
    child.check_returncode()
    notes, _, html = child.stdout.decode().partition("\n")
    left_out = [kind for element, kind in _LEFT_OUT.items() if element in notes]
    return html, ["pictures"] * ("<img" in html) + left_out


def _convert(content: bytes) -> str:
    """The library's notes on one line, and then the HTML."""
    import mammoth

    file = io.BytesIO(content)
    if sum(part.file_size for part in ZipFile(file).filelist if ".xml" in part.filename) > MAX_XML_MIB << 20:
        raise MemoryError
    unread = mammoth.images.img_element(lambda image: {})
    result = mammoth.convert_to_html(file, convert_image=unread, include_embedded_style_map=False)
    return f"{[each.message for each in result.messages]}\n{result.value}"


if __name__ == "__main__":
    os.nice(10)
    for kind, most in ((resource.RLIMIT_AS, int(sys.argv[1]) << 20), (resource.RLIMIT_CPU, MAX_WORD_SECONDS)):
        with suppress(ValueError, OSError):  # macOS may refuse to cap memory
            resource.setrlimit(kind, (most, most))
    try:
        status, output = 0, _convert(sys.stdin.buffer.read())
    except MemoryError:
        os._exit(_TOO_LARGE)
    except Exception as error:  # on a damaged file, the library raises whatever it runs into
        status, output = _CORRUPT, str(error)[:200]
    sys.stdout.buffer.write(output.encode(errors="replace"))
    sys.exit(status)
