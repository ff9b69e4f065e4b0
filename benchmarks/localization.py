"""How often the file that a fix changed is ranked first, in the top five and in the top ten."""

import argparse
import json
import math
import re
from collections import Counter, defaultdict
from pathlib import Path
from zlib import crc32

from releases import RELEASES, release

from turnout.code.index import CodeIndex

CUTS = (1, 5, 10)


class PlainBm25:
    """The baseline: Okapi BM25 over whole Python files, on lower-cased words."""

    def __init__(self, root: Path) -> None:
        self._files = {
            file.relative_to(root).as_posix(): _words(file.read_text(errors="replace"))
            for file in sorted(root.rglob("*.py"))
        }
        self._holders = Counter(word for words in self._files.values() for word in words)
        self._mean_length = sum(words.total() for words in self._files.values()) / len(self._files)

    def rank(self, text: str) -> list[str]:
        query = _words(text)
        return sorted(self._files, key=lambda path: -self._score(query, self._files[path]))

    def _score(self, query: Counter[str], words: Counter[str]) -> float:
        norm = 1.2 * (0.25 + 0.75 * words.total() / self._mean_length)
        return sum(
            query[word]
            * math.log1p((len(self._files) - self._holders[word] + 0.5) / (self._holders[word] + 0.5))
            * words[word]
            / (words[word] + norm)
            for word in query.keys() & words.keys()
        )


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.lower()))


def part_of(case_id: str) -> str:
    return "held out" if crc32(case_id.encode()) % 2 else "tuning"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="JSON lines: id, package, version, title, body, gold_files")
    parser.add_argument("--releases", type=Path, default=RELEASES, help="where the packages are unpacked")
    options = parser.parse_args()

    by_release = defaultdict(list)
    for case in map(json.loads, options.cases.read_bytes().splitlines()):
        by_release[case["package"], case["version"]].append(case)

    hits = defaultdict(list)
    for (package, version), cases in by_release.items():
        root = release(package, version, options.releases)
        index, baseline = CodeIndex.of(root, cache=None), PlainBm25(root)
        for case in cases:
            rankings = {
                "Turnout": [file.path for file in index.locate(case["title"], case["body"])],
                "plain BM25": baseline.rank(f"{case['title']}\n{case['body']}"),
            }
            for method, paths in rankings.items():
                for part in ("all", part_of(case["id"])):
                    hits[part, method].append([bool({*paths[:cut]} & {*case["gold_files"]}) for cut in CUTS])

    print(f"{'reports':<15}{'method':<12}" + "".join(f"{f'top {cut}':>8}" for cut in CUTS))
    for (part, method), rows in sorted(hits.items()):
        shares = "".join(f"{sum(column) / len(rows):>8.1%}" for column in zip(*rows, strict=True))
        print(f"{f'{part} ({len(rows)})':<15}{method:<12}{shares}")


if __name__ == "__main__":
    main()
