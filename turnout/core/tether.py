from pathlib import Path

_WATCHED = 'exec 3<&0 </dev/null; { read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 & exec "$@" 3<&-'


def tethered(*command: str | Path) -> list[str | Path]:
    """Wraps a command so that it ends when we do. Start it in a new session, with a pipe as its input.

    The shell becomes the command, leaving a watcher on that pipe. The pipe closes when we end, even by
    SIGKILL, and the watcher then kills the process group.
    """
    return ["/bin/sh", "-c", _WATCHED, "turnout", *command]
