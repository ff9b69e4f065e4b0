"""Repositories, through the `git` program, unaffected by anybody's git configuration."""

import asyncio
import base64
import os
import re
import shutil
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from turnout.core.errors import Conflict, Invalid, NotConfigured, Refused, TurnoutError, Unavailable
from turnout.core.roles.code_host import Author, CodeHost, GitAccess
from turnout.core.scratch import scratch_folder
from turnout.core.tether import tethered
from turnout.core.text_files import log_to_text

MAX_OUTPUT_MB = 128

_HEADS = "refs/heads/"
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_BAD_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|(^|/)([./]|$)|\.lock(/|$)|\.$")

# All that git inherits: where programs are, and how this host reaches the network.
_INHERITED = re.compile(
    r"PATH|TMPDIR|GIT_EXEC_PATH|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)"
)
_ENVIRONMENT = {
    "HOME": os.devnull,  # no .gitconfig, no .netrc
    "LC_ALL": "C",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "http:https:file",
}
_CONFIG = {"core.hooksPath": os.devnull, "http.followRedirects": "false", "maintenance.auto": "false"}
# Outranks every .gitattributes, so that a file on disk has the bytes that were committed.
_VERBATIM = "* -text !eol !filter !ident !working-tree-encoding diff=turnout\n"
# The receiving end of a local push reads that repository's configuration, and not ours.
_LOCAL_RECEIVER = (
    f"git -c core.hooksPath={os.devnull} -c core.fsmonitor=false -c receive.autogc=false"
    " -c receive.denyCurrentBranch=refuse -c receive.denyDeleteCurrent=refuse receive-pack"
)

_HTTP_STATUS = re.compile(r"(?:returned error:|RPC failed; HTTP) ([345]\d\d)")
_LASTING = re.compile(r"not our ref|SSL certificate|certificate verif|\(.*declined.*\)")
_PASSING = re.compile(
    r"unable to access|RPC failed|hung up|early EOF|unexpected disconnect|Internal Server Error"
    r"|\.lock': File exists|No space left"
)


class Remote:
    """An http(s) URL, or a path to a local repository. Its working tree, index and HEAD are left alone."""

    def __init__(
        self, url: str, *, token: str | None = None, author: Author | None = None, timeout: float = 300
    ) -> None:
        self.author = author or Author()
        self._local = not url.lower().startswith(("http://", "https://"))
        if not self._local and "@" in urlsplit(url).netloc:
            raise Invalid("A repository's URL must not hold credentials. Give the token apart from it.")
        self.url = str(Path(url).absolute()) if self._local else url
        self._timeout = timeout
        self._config = _CONFIG | {"user.name": self.author.name, "user.email": self.author.email}
        self._secrets: list[str] = []
        if token and not self._local:
            credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            self._config[f"http.{url}.extraHeader"] = f"Authorization: Basic {credentials}"
            self._secrets = [token, credentials]

    @classmethod
    async def on(cls, host: CodeHost) -> "Remote":
        return cls.of(await host.access())

    @classmethod
    def of(cls, access: GitAccess) -> "Remote":
        return cls(access.url, token=access.token, author=access.author)

    async def try_push(self, branch: str, *, like: str) -> None:
        """A dry run: the server checks the token as for any push, but nothing is sent."""
        async with self._empty_repository(like=like) as path:
            await self._git("push", "--dry-run", "--", self.url, f":{_HEADS}{branch}", inside=path)

    async def try_signing(self, *, like: str) -> None:
        async with self._empty_repository(like=like) as path:
            tree = (await self._git("write-tree", inside=path)).decode().strip()
            await self._commit_tree(tree, inside=path, message="A trial", at=datetime.now(UTC))

    async def default_branch(self) -> str:
        """The branch that HEAD is on, or "HEAD" if it is detached."""
        listing = await self._git("ls-remote", "--symref", "--", self.url, "HEAD")
        heads = [line.removesuffix("\tHEAD") for line in _lines(listing) if line.endswith("\tHEAD")]
        if not heads:
            raise Refused(f"The repository {self.url} has no commits on its default branch. Make one first.")
        return heads[0].removeprefix(f"ref: {_HEADS}") if heads[0].startswith("ref: ") else "HEAD"

    async def head_of(self, branch: str) -> str | None:
        if branch == "HEAD":
            return (await self._references("--", self.url, "HEAD")).get("HEAD")
        return (await self.branches(branch)).get(branch)

    async def branches(self, prefix: str) -> dict[str, str]:
        references = await self._references("--heads", "--", self.url)
        return {
            name.removeprefix(_HEADS): commit
            for name, commit in references.items()
            if name.startswith(_HEADS + prefix)
        }

    @asynccontextmanager
    async def checkout(self, commit: str, *, depth: int = 1, files: bool = True) -> AsyncIterator["Checkout"]:
        """A temporary copy, with `depth` commits of history. Committing a patch needs no `files`."""
        async with self._empty_repository(like=commit) as path:
            checkout = Checkout(self, path, commit)
            await checkout.fetch(commit, depth=depth)
            if files:
                await checkout.git("checkout", "--quiet", "--detach", commit)
            yield checkout

    async def delete_branch(self, branch: str, *, expected: str) -> bool:
        """True if it is gone, now or before. False if it stays: it has moved, or is checked out."""
        async with self._empty_repository(like=expected) as path:
            return await self._move(branch, old=expected, new=None, inside=path)

    async def _move(self, branch: str, *, old: str | None, new: str | None, inside: Path) -> bool:
        """Compare and swap, where None means no branch. False if the branch is at neither `old` nor `new`."""
        if _BAD_BRANCH.search(branch) or branch == "HEAD":
            raise Invalid(f"{branch!r} is not a name that git allows for a branch.")
        reference = _HEADS + branch
        options = [f"--force-with-lease={reference}:{old or ''}"]
        if self._local:
            options.append(f"--receive-pack={_LOCAL_RECEIVER}")
        try:
            await self._git("push", *options, "--", self.url, f"{new or ''}:{reference}", inside=inside)
        except Refused as refusal:
            if new is None and "(branch is currently checked out)" in str(refusal):
                return False
            head = await self.head_of(branch)
            if head == old:
                raise
            return head == new
        return True

    async def _commit_tree(self, *arguments: str, inside: Path, message: str, at: datetime) -> str:
        date = f"@{int(at.replace(tzinfo=at.tzinfo or UTC).timestamp())} +0000"
        async with _signing_options(self.author) as signing:
            commit = await self._git(
                *("commit-tree", *signing, *arguments),
                inside=inside,
                stdin=f"{message.strip()}\n".encode(),
                config={"gpg.format": "ssh"},
                variables={"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date},
            )
        return commit.decode().strip()

    async def _references(self, *arguments: str) -> dict[str, str]:
        listing = await self._git("ls-remote", *arguments)
        return {name: commit for commit, name in (line.split("\t") for line in _lines(listing))}

    @asynccontextmanager
    async def _empty_repository(self, *, like: str) -> AsyncIterator[Path]:
        """A temporary repository that uses the same hash function as the commit id `like`."""
        if not _COMMIT_ID.fullmatch(like):
            raise Invalid(f"{like!r} is not a full commit id.")
        hash_function = "sha1" if len(like) == 40 else "sha256"
        async with scratch_folder() as path:
            await self._git("init", "--quiet", "--template=", f"--object-format={hash_function}", inside=path)
            (path / ".git/info").mkdir()
            (path / ".git/info/attributes").write_text(_VERBATIM)
            yield path

    async def _git(
        self,
        *arguments: str,
        inside: Path | None = None,
        stdin: bytes = b"",
        config: dict[str, str] | None = None,
        variables: dict[str, str] | None = None,
    ) -> bytes:
        environment = _environment(self._config | (config or {})) | (variables or {})
        # Naming the repository, or none, keeps git from finding one around the current folder.
        environment["GIT_DIR"] = str(inside / ".git") if inside else os.devnull
        try:
            async with asyncio.timeout(self._timeout):
                status, output, errors = await _run_git(arguments, inside, environment, stdin)
        except TimeoutError:
            raise Unavailable(f"git {arguments[0]} took over {self._timeout:g} s for {self.url}.") from None
        if status < 0:
            raise Unavailable(f"git {arguments[0]} was ended by signal {-status}.")
        if status:
            raise self._failure(arguments[0], errors.decode(errors="replace"))
        return output

    def _failure(self, command: str, errors: str) -> TurnoutError:
        for secret in self._secrets:
            errors = errors.replace(secret, "[redacted]")
        if "could not read Username" in errors or "Authentication failed" in errors:
            return Refused(f"{self.url} did not accept the token. It may have expired or been revoked.")
        if "does not appear to be a git repository" in errors:
            return Refused(f"{self.url} is not the top folder of a git repository.")
        if "dubious ownership" in errors:
            return Refused(f"The repository {self.url} belongs to another user. Run Turnout as its owner.")
        lines = [" ".join(line.split()) for line in errors.splitlines()]
        useful = [line for line in lines if re.match(r"(fatal|error|remote): \S|! ", line)] or lines
        useful.sort(key=lambda line: not line.startswith("! "))  # a push's result comes last, and says most
        message = f"git {command} failed for {self.url}: {'; '.join(useful[:3])[:600]}"
        if status := _HTTP_STATUS.search(errors):
            passing = status[1] in ("408", "429") or status[1].startswith("5")
        else:
            passing = bool(_PASSING.search(errors)) and not _LASTING.search(errors)
        return Unavailable(message) if passing else Refused(message)


class Checkout:
    """The files of a base commit under `path`, to be read and changed. A patch is committed and pushed."""

    def __init__(self, remote: Remote, path: Path, base: str) -> None:
        self.path = path
        self.base = self._head = base
        self._remote = remote

    async def git(
        self,
        *arguments: str,
        stdin: bytes = b"",
        config: dict[str, str] | None = None,
        variables: dict[str, str] | None = None,
    ) -> bytes:
        return await self._remote._git(
            *arguments, inside=self.path, stdin=stdin, config=config, variables=variables
        )

    async def fetch(self, commit: str, *, depth: int = 1) -> None:
        await self.git("fetch", "--quiet", f"--depth={depth}", "--no-tags", "--", self._remote.url, commit)

    async def reset(self) -> None:
        await self.git("reset", "--quiet", "--hard", self.base)
        await self.git("clean", "--quiet", "-ffdx")

    async def apply(self, patch: str) -> None:
        if patch:
            await self.git("apply", "--whitespace=nowarn", "-", stdin=patch.encode())

    async def between(self, old_patch: str, new_patch: str) -> str:
        """The diff from one patch's result to the other's, for people to read."""
        trees = [await self._tree_with(each) for each in (old_patch, new_patch)]
        return await asyncio.to_thread(log_to_text, await self.git("diff", "--find-renames", *trees))

    async def commit(self, patch: str, message: str, *, at: datetime, parents: Sequence[str] = ()) -> str:
        """The base's files with the patch, as one commit on the base or on `parents`.

        Its id depends only on the arguments and the author. `at` is UTC if naive.
        """
        tree = await self._tree_with(patch)
        on = [word for each in parents or [self.base] for word in ("-p", each)]
        self._head = await self._remote._commit_tree(*on, tree, inside=self.path, message=message, at=at)
        return self._head

    async def push(self, branch: str) -> None:
        """Create the branch at the last commit. Safe to repeat; never overwrites."""
        if not await self._remote._move(branch, old=None, new=self._head, inside=self.path):
            raise Conflict(f"The branch {branch} already exists in {self._remote.url} and holds other work.")

    async def advance(self, branch: str, *, since: str) -> bool:
        """Move the branch on from its parent `since` to the last commit. False if it is elsewhere by now."""
        return await self._remote._move(branch, old=since, new=self._head, inside=self.path)

    async def _tree_with(self, patch: str) -> str:
        index = {"GIT_INDEX_FILE": str(self.path / ".git/commit-index")}
        await self.git("read-tree", self.base, variables=index)
        if patch:
            applying = ("apply", "--cached", "--whitespace=nowarn", "-")
            await self.git(*applying, stdin=patch.encode(), variables=index)
        return (await self.git("write-tree", variables=index)).decode().strip()


@asynccontextmanager
async def _signing_options(author: Author) -> AsyncIterator[list[str]]:
    """The key is on disk for one command, and never in a checkout, which a sandbox could see."""
    if not author.signing_key:
        yield []
        return
    if not shutil.which("ssh-keygen"):
        raise NotConfigured("Signing commits needs the ssh-keygen program. Install OpenSSH's client.")
    async with scratch_folder() as folder:
        key = folder / "key"
        key.touch(0o600)
        key.write_text(author.signing_key)
        yield [f"--gpg-sign={key}"]


def _environment(config: dict[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    for index, (key, value) in enumerate(config.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment | _ENVIRONMENT | {"GIT_CONFIG_COUNT": str(len(config))}


async def _run_git(
    arguments: tuple[str, ...], folder: Path | None, environment: dict[str, str], stdin: bytes
) -> tuple[int, bytes, bytes]:
    # If these outlived a killed worker, a push could land after its undo, and any could hang for good.
    is_remote = arguments[0] in ("push", "fetch", "ls-remote")
    if not shutil.which("git"):  # the tether's shell would report that as a failure of the command
        raise NotConfigured("The git program was not found. Install it and put it on PATH.")
    process = await asyncio.create_subprocess_exec(
        *(tethered("git", *arguments) if is_remote else ("git", *arguments)),
        cwd=folder,
        env=environment,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,  # so that its transport helpers can be killed with it
    )
    assert process.stdin and process.stdout and process.stderr
    if not is_remote:
        process.stdin.write(stdin)
        process.stdin.close()
    readers = [asyncio.create_task(_capped(each)) for each in (process.stdout, process.stderr)]
    try:
        output, errors = await asyncio.gather(*readers)
        process.stdin.close()
        return await process.wait(), output, errors
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await asyncio.wait(readers)
        await process.communicate()
        raise


async def _capped(stream: asyncio.StreamReader) -> bytes:
    """Git repeats whatever a server says, so that could go on without end."""
    content = bytearray()
    while chunk := await stream.read(2**16):
        content += chunk
        if len(content) > MAX_OUTPUT_MB * 1_000_000:
            raise Refused(f"git wrote over {MAX_OUTPUT_MB} MB in answer to one command.")
    return bytes(content)


def _lines(output: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in output.splitlines()]
