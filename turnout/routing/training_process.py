"""Trains in a process of its own, at a low priority: in a thread, it would hold up every request."""

import asyncio
import io
import os
import sys
from collections.abc import Sequence

import numpy as np
from pydantic import TypeAdapter

from turnout.core.errors import Unavailable
from turnout.llm.encoder import Vectors
from turnout.routing.learned import Example, Suspect, find_suspects, train

QUICKER_THAN_A_START = 300  # examples

_EXAMPLES = TypeAdapter(Sequence[Example])
_SUSPECTS = TypeAdapter(list[Suspect])


async def train_apart(
    examples: Sequence[Example], vectors: Vectors, encoder: str
) -> tuple[bytes, list[Suspect]]:
    """The classifier in its stored form, and the answers to review."""
    if len(examples) <= QUICKER_THAN_A_START:
        return await asyncio.to_thread(_train, examples, vectors, encoder)
    job = io.BytesIO()
    np.savez(job, examples=np.frombuffer(_EXAMPLES.dump_json(examples), np.uint8), vectors=vectors)
    pipe = asyncio.subprocess.PIPE
    # With our own search path and -P, the child cannot import a neighbour's package in place of ours.
    child = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-m",
        __name__,
        encoder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        process_group=0,
    )
    try:
        output, errors = await child.communicate(job.getvalue())
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise Unavailable(f"Training ended with status {child.returncode}. {last_line}")
    suspects, _, classifier = output.partition(b"\n")
    return classifier, _SUSPECTS.validate_json(suspects)


def _train(examples: Sequence[Example], vectors: Vectors, encoder: str) -> tuple[bytes, list[Suspect]]:
    return train(examples, vectors, encoder=encoder).to_bytes(), find_suspects(examples, vectors)


if __name__ == "__main__":
    os.nice(19)
    given = np.load(io.BytesIO(sys.stdin.buffer.read()), allow_pickle=False)
    content, found = _train(
        _EXAMPLES.validate_json(given["examples"].tobytes()), given["vectors"], sys.argv[1]
    )
    sys.stdout.buffer.writelines([_SUSPECTS.dump_json(found), b"\n", content])
