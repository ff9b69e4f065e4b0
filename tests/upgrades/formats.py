"""What each release stored and offered. A folder is written once, by `record.py`, and never changed."""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).with_name("formats")
FORMATS = sorted(FOLDER.glob("[0-9]*"))


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def write(path, value):
    path.write_bytes(gzip.compress(json.dumps(value, indent=1).encode(), mtime=0))
