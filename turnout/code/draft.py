"""Changes to a checkout, held in memory until all of them are known to be good."""

import codecs
import shutil
import tempfile
from collections import defaultdict, deque
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from turnout.code.files import MAX_FILE_BYTES
from turnout.core.errors import Invalid, TooLarge


@dataclass
class DraftFile:
    stored: bytes | None  # None for a new file
    before: str | None  # this and `text` have no BOM, and end each line with \n
    text: str | None

    @classmethod
    def read(cls, root: Path, path: str) -> "DraftFile":
        file = root / path
        if not file.exists():
            return cls(None, None, None)
        if file.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge(f"{path} is too large to edit: the limit is 1 MB.")
        stored = file.read_bytes()
        if b"\0" in stored:
            raise Invalid(f"{path} is a binary file, and cannot be edited.")
        try:
            text = stored.decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            raise Invalid(f"{path} is not UTF-8 text, and cannot be edited.") from error
        text += "\n" if text and not text.endswith("\n") else ""
        return cls(stored, text, text)

    def encoded(self) -> bytes:
        """The new text with the file's own BOM, line endings and last line."""
        stored = self.stored or b""
        bom = codecs.BOM_UTF8 if stored.startswith(codecs.BOM_UTF8) else b""
        usual = b"\r\n" if 2 * stored.count(b"\r\n") > stored.count(b"\n") else b"\n"
        old = [
            (line.removesuffix(b"\r"), b"\r\n" if line.endswith(b"\r") else b"\n")
            for line in stored.removeprefix(bom).split(b"\n")
        ]
        last, _ = old.pop()
        old += [(last, usual)] if last else []
        new = (self.text or "").encode().split(b"\n")[:-1]

        # Lines are paired with their old selves from the end as far as they agree, then from the start.
        tail = []
        while old and new and old[-1][0] == new[-1]:
            tail.append(new.pop() + old.pop()[1])
        endings: dict[bytes, deque[bytes]] = defaultdict(deque)
        for line, ending in old:
            endings[line].append(ending)
        head = [
            line + (endings[line].popleft() if endings[line] else old[row][1] if row < len(old) else usual)
            for row, line in enumerate(new)
        ]
        content = b"".join([bom, *head, *reversed(tail)])
        return content.removesuffix(b"\n").removesuffix(b"\r") if last else content


def write_all(root: Path, contents: dict[str, bytes]) -> None:
    """Writes every file or none. Each is renamed into place, so a hard link's other names are safe."""
    with tempfile.TemporaryDirectory(dir=root, prefix=".turnout-") as scratch, ExitStack() as undo:
        for number, (path, content) in enumerate(contents.items()):
            file, new, old = root / path, Path(scratch, f"{number}.new"), Path(scratch, f"{number}.old")
            new.write_bytes(content)
            for folder in reversed(file.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            if file.exists():
                shutil.copymode(file, new)
                file.replace(old)
                undo.callback(old.replace, file)
            new.replace(file)
            undo.callback(file.unlink)
        undo.pop_all()
