"""How often bytes become the right text, on the translations that a Linux system's programs come with.

Run it with `python -m benchmarks.text_encodings`. The other library is one that `requests` installs.
"""

import gettext
import random
from collections import Counter
from pathlib import Path

import charset_normalizer

from turnout.core.text_files import to_text

LOCALES = Path("/usr/share/locale")
PROGRAMS = ("glib20", "gtk20", "apt", "PackageKit", "Linux-PAM")
SAVED_AS = {
    "cs pl hu sk": "cp1250 iso8859-2 cp852",
    "de fr es pt sv it": "cp1252 mac-roman cp850",
    "ru bg": "cp1251 koi8-r cp866",
    "uk": "cp1251 koi8-u",
    "el": "cp1253 iso8859-7",
    "tr": "cp1254",
    "he": "cp1255",
    "ar": "cp1256",
    "lt": "cp1257",
    "th": "cp874",
    "ja": "cp932 euc_jp iso2022_jp",
    "zh_CN": "gbk",
    "zh_TW": "big5",
    "ko": "euc_kr",
}
SAMPLES = 10  # of each language, encoding and length
READERS = {
    "Turnout": to_text,
    "charset-normalizer": lambda raw: str(charset_normalizer.from_bytes(raw).best()),
}


def sentences(language):
    found = set()
    for program in PROGRAMS:
        if (file := LOCALES / language / "LC_MESSAGES" / f"{program}.mo").exists():
            with file.open("rb") as stream:
                found |= {
                    " ".join(each.split()) for each in gettext.GNUTranslations(stream)._catalog.values()
                }
    return sorted(each for each in found if 25 < len(each) < 90 and not each.isascii())


def samples():
    chance = random.Random(0)
    for languages, encodings in SAVED_AS.items():
        for language in languages.split():
            known = sentences(language)
            for encoding in (*encodings.split(), "utf-8", "utf-16"):
                fit = [each for each in known if each.encode(encoding, "replace").decode(encoding) == each]
                for lines in (1, 20) * SAMPLES if fit else ():
                    yield lines, encoding, "\n".join(chance.choices(fit, k=lines))


def main():
    total, right = Counter(), Counter()
    for lines, encoding, text in samples():
        kind = ("Unicode" if encoding.startswith("utf") else "Other encodings", lines)
        total[kind] += 1
        for name, read in READERS.items():
            right[kind, name] += read(text.encode(encoding)) == text
    for kind, count in sorted(total.items()):
        shares = ", ".join(f"{name} {right[kind, name] / count:.1%}" for name in READERS)
        print(f"{kind[0]}, {kind[1]} lines, {count} texts: {shares}")


if __name__ == "__main__":
    main()
