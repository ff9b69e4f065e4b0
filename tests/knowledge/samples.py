import io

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
