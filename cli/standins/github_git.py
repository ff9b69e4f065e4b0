"""The git side of the GitHub stand-in: real bare repositories, served by `git http-backend`."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

from cli.standins.server import Reply, Request

_WORKFLOW_GUARD = """#!/bin/sh
test -n "$REMOTE_USER" || exit 0
while read -r old new reference; do
    case $new in *[!0]*) ;; *) continue ;; esac
    if test -n "$(git rev-list "$new" --not --all -- .github/workflows)"; then
        echo 'refusing to allow a token to create or update a workflow without `workflows` permission' >&2
        exit 1
    fi
done
"""


class BareRepository:
    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        self.default_branch = default_branch
        self._merged_trees: dict[tuple[str, str], str | None] = {}
        path.mkdir(parents=True)
        self._git("init", "--bare", "--template=", f"--initial-branch={default_branch}")
        (path / "hooks").mkdir()
        (path / "hooks/pre-receive").write_text(_WORKFLOW_GUARD)
        (path / "hooks/pre-receive").chmod(0o755)

    def heads(self) -> dict[str, str]:
        listing = self._git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split(" ") for line in listing.decode().splitlines())

    def commits_between(self, base: str, head: str) -> int:
        return int(self._git("rev-list", "--count", f"{base}..{head}"))

    def commit(self, branch: str, files: Mapping[str, str | bytes], message: str) -> str:
        """Add or replace files on a branch, which starts from the default one if it is new."""
        heads = self.heads()
        parent = heads.get(branch) or heads.get(self.default_branch)
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder, "tree")
            tree.mkdir()
            for name, content in files.items():
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                (tree / name).write_bytes(content.encode() if isinstance(content, str) else content)
            staging = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(tree)}
            self._git("read-tree", parent or "--empty", variables=staging)
            self._git("add", "--force", "--ignore-removal", "--", str(tree), variables=staging)
            tree_id = self._git("write-tree", variables=staging).decode().strip()
        parents = ["-p", parent] if parent else []
        commit = self._git("commit-tree", *parents, "-m", message, tree_id).decode().strip()
        self._git("update-ref", f"refs/heads/{branch}", commit, heads.get(branch, ""))
        return commit

    def lines(self, commit: str, path: str) -> list[str]:
        """Empty if there is no such file."""
        return (
            self._git("cat-file", "blob", f"{commit}:{path}", check=False)
            .decode(errors="replace")
            .splitlines()
        )

    def merged_tree(self, base: str, head: str) -> str | None:
        """Of two commits. None if they conflict."""
        if (base, head) not in self._merged_trees:
            try:
                tree = self._git("merge-tree", "--write-tree", base, head).decode().strip()
            except subprocess.CalledProcessError:
                tree = None
            self._merged_trees[base, head] = tree
        return self._merged_trees[base, head]

    def merge(self, branch: str, head: str, message: str) -> None:
        base = self.heads()[branch]
        if not (tree := self.merged_tree(base, head)):
            raise ValueError(f"{head} conflicts with {branch}.")
        commit = self._git("commit-tree", "-p", base, "-p", head, "-m", message, tree).decode().strip()
        self._git("update-ref", f"refs/heads/{branch}", commit, base)

    def serve(self, request: Request, resource: str) -> Reply:
        """Answer a request of git's smart HTTP protocol, over CGI."""
        variables = {
            "GIT_PROJECT_ROOT": str(self.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": f"/{resource}",
            "QUERY_STRING": urlencode(request.query),
            "REQUEST_METHOD": request.method,
            "REMOTE_USER": "x-access-token",
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        # It exits with an error after telling the client of one, such as an unknown commit.
        output = self._git("http-backend", variables=variables, stdin=request.body, check=False)
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status = int(headers.pop("Status", "200").split()[0])
        return Reply(status, headers=headers | {"Content-Length": str(len(body))}, chunks=[body])

    def _git(
        self, *arguments: str, variables: dict[str, str] | None = None, stdin: bytes = b"", check: bool = True
    ) -> bytes:
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"} | (variables or {})
        identity = ["-c", "user.name=Developer", "-c", "user.email=developer@example.com"]
        return subprocess.run(
            ["git", *identity, *arguments],
            cwd=self.path,
            env=environment,
            input=stdin,
            capture_output=True,
            check=check,
        ).stdout
