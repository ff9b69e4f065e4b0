"""A system call filter that turns `fallocate` off: it could fill the disk between two checks.

The C library then writes the blocks one by one, as it does on file systems without that call.
"""

import errno
import platform
import struct

FALLOCATE = {"x86_64": 285, "aarch64": 47, "riscv64": 47, "ppc64le": 309, "s390x": 314}
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL_WITH, ALLOW = 0x0005_0000, 0x7FFF_0000


def program() -> bytes:
    """Classic BPF, as bubblewrap's --seccomp reads it."""
    steps = [(RETURN, 0, 0, ALLOW)]
    if number := FALLOCATE.get(platform.machine()):
        refusal = (RETURN, 0, 0, FAIL_WITH | errno.EOPNOTSUPP)
        steps = [(LOAD_WORD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, number), refusal, *steps]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
