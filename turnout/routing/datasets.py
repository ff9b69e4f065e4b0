"""What an evaluation runs on: a folder that is already split, one labelled file, or conversations."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from turnout.core.errors import Invalid
from turnout.routing.labelled import Labelled, read_conversations, read_labelled, read_routes

_SUFFIXES = (".jsonl", ".json", ".ndjson", ".csv", ".tsv")


@dataclass(frozen=True)
class DataSet:
    descriptions: dict[str, str]
    train: list[Labelled]
    test: list[Labelled]
    everything: list[Labelled]
    files: list[Path]

    def examples(self, each: int | None) -> list[Labelled]:
        """The first of each route, or all. Out of scope counts as one more route."""
        return [message for message, place in _places(self.train) if each is None or place <= each]


@dataclass(frozen=True)
class Conversations:
    descriptions: dict[str, str]
    conversations: list[list[Labelled]]
    files: list[Path]

    @property
    def turns(self) -> list[Labelled]:
        return [turn for turns in self.conversations for turn in turns]


def load_conversations(path: Path, *, routes: Path | None = None) -> Conversations:
    if not (file := _find(path, "conversations") if path.is_dir() else path):
        raise Invalid(f"{path} has no conversations.jsonl or conversations.csv. Name the file instead.")
    routes = routes or (_find(path, "routes") if path.is_dir() else None)
    descriptions = read_routes(routes) if routes else None
    conversations = read_conversations(file, routes=descriptions)
    descriptions = descriptions or _named_in([turn for turns in conversations for turn in turns])
    if not descriptions:
        raise Invalid(f"No message in {path} has a route.")
    return Conversations(descriptions, conversations, [file, routes] if routes else [file])


def load(path: Path, *, routes: Path | None = None, seed: int = 0) -> DataSet:
    """Without a list of routes, they are those that the messages name, and have no descriptions."""
    if path.is_dir():
        routes = routes or _find(path, "routes")
        train_file, test_file = _find(path, "train"), _find(path, "eval")
        if not test_file and _find(path, "conversations"):
            raise Invalid(f"{path} holds conversations. Add --conversations to measure on them.")
        if not test_file:
            raise Invalid(f"{path} has no eval.jsonl or eval.csv. To measure on one file, name that file.")
    else:
        train_file, test_file = None, path
    descriptions = read_routes(routes) if routes else None
    train = read_labelled(train_file, routes=descriptions) if train_file else []
    test = read_labelled(test_file, routes=descriptions or _named_in(train) or None)
    everything = train + test
    descriptions = descriptions or _named_in(everything)
    if not descriptions:
        raise Invalid(f"No message in {path} has a route.")
    if not path.is_dir():
        train, test = _split(everything, seed)
    files = [file for file in (routes, train_file, test_file) if file]
    return DataSet(descriptions, train, test, everything, files)


def _find(folder: Path, stem: str) -> Path | None:
    found = sorted(
        file for file in folder.glob("*.*") if file.stem.lower() == stem and file.suffix.lower() in _SUFFIXES
    )
    if len(found) > 1:
        raise Invalid(f"{folder} has both {found[0].name} and {found[1].name}. Keep one of them.")
    return found[0] if found else None


def _named_in(messages: Sequence[Labelled]) -> dict[str, str]:
    return {message.route: "" for message in messages if message.route is not None}


def _split(messages: Sequence[Labelled], seed: int) -> tuple[list[Labelled], list[Labelled]]:
    """Holds out a fifth of each route. Alike messages count once, so that none is in both parts."""
    distinct = list({message.alike: message for message in messages}.values())
    shuffled = random.Random(seed).sample(distinct, len(distinct))
    held = {message for message, place in _places(shuffled) if place % 5 == 3}
    return [one for one in shuffled if one not in held], [one for one in distinct if one in held]


def _places(messages: Sequence[Labelled]) -> Iterator[tuple[Labelled, int]]:
    """Each message, with its number among those of its route."""
    seen: Counter[str | None] = Counter()
    for message in messages:
        seen[message.route] += 1
        yield message, seen[message.route]
