import io
import subprocess
import tempfile
from pathlib import Path

import docx
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

HANDBOOK = """\
# Handbook

## Leave

Staff get 27 days of paid annual leave. Up to five carry over.

## Expenses

Meals at the café are refunded up to €40 a day. Use cost code ZX-4471.

```sh
# not a heading
```

## Deployments

Releases go out on Tuesdays, after the canary has run for an hour.
"""


def pdf(*pages, **encryption):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for text in pages:
        page = writer.add_blank_page(595, 842)
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content = ContentStream(None, None)
        picture = "q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
        content.set_data((f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET" if text else picture).encode())
        page.replace_contents(content)
    if encryption:
        writer.encrypt(algorithm="AES-128", **encryption)
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def word():
    document, picture, file = docx.Document(), io.BytesIO(), io.BytesIO()
    document.add_heading("Příručka", 1)
    document.add_heading("Leave", 2)
    document.add_paragraph("Ask ").add_run("předem & <early>.").bold = True
    for text, style in [("Ask", "List Number"), ("Wait", "List Number"), ("Or call", "List Bullet")]:
        document.add_paragraph(text, style)
    document.add_heading("Rates", 2)
    for cell, text in zip(
        document.add_table(2, 3)._cells, ["City", "", "Day", "Brno", "CZ", "40"], strict=True
    ):
        cell.text = text
    Image.new("1", (1, 1)).save(picture, "PNG")
    document.add_picture(picture)
    document.save(file)
    return file.getvalue()


def commit(team, files):
    """To the base branch of the team's repository. None removes a file, and a Path makes a link."""
    with tempfile.TemporaryDirectory() as folder:

        def git(*arguments):
            author = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
            subprocess.run(["git", *author, *arguments], cwd=folder, check=True, capture_output=True)

        git("clone", team.world.repository, ".")
        for path, content in files.items():
            (file := Path(folder, path)).parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            if isinstance(content, Path):
                file.symlink_to(content)
            elif content is not None:
                file.write_bytes(content)
        git("add", "--all")
        git("commit", "--message=Change the documents")
        git("push")
