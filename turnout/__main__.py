"""Starts the `turnout` command, safe from the project that it is run in.

With PYTHONPATH=. that project's `cli/`, `api/` or `redis.py` would be imported in place of ours. So the entry
point is here, under a name of our own, and imports nothing more until the search path is in order.
"""

import os
import sys
from os.path import dirname, realpath


def main() -> None:
    ours = {realpath(dirname(dirname(__file__)))}  # noqa: PTH120 - pathlib is not loaded yet
    here = {realpath(os.curdir)} - ours
    given = {realpath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)} - ours
    # The current folder is removed. The rest of PYTHONPATH still counts, but after what is installed.
    kept = [entry for entry in sys.path if realpath(entry) not in here]
    sys.path[:] = sorted(kept, key=lambda entry: realpath(entry) in given)

    from importlib import import_module

    import_module("cli.main").main()  # by name, since the library does not depend on the command


if __name__ == "__main__":
    main()
