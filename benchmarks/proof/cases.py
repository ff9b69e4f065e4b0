"""Repositories with a bug, each with the tests and the code that fix it."""

import io
import json
import re
import shutil
import subprocess
import tarfile
import tomllib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

import httpx2
from platformdirs import user_cache_path

from turnout.testbed import is_test_file

HERE = Path(__file__).parent
FOLDER = user_cache_path("turnout") / "benchmark-proof"
SOURCE = re.compile(r".*\.(pyi?|[cm]?[jt]sx?)")
# What differs between two releases without being part of the fix.
NOT_THE_FIX = re.compile(
    r"(\.|(docs?|examples?|benchmarks?|dist|build|scripts|tools)/).*|.*\.egg-info/.*"
    r"|(.*/)?(_*version_*|__about__|setup|noxfile|eslint\.config)\.\w+"
)

Files = dict[str, bytes | None]  # None deletes a file


@dataclass(frozen=True)
class Case:
    name: str
    base: Files
    tests: Files
    code: Files

    @property
    def idle_code(self) -> Files:
        """The control: a statement that does nothing, in a file that the fix changes."""
        path = next(path for path in self.code if self.base.get(path) and not path.endswith(".d.ts"))
        return {path: self.base[path] + (b"\npass\n" if path.endswith(".py") else b"\n;void 0;\n")}

    def lay_out(self, root: Path) -> Path:
        shutil.rmtree(root, ignore_errors=True)
        _write(root, self.base)
        for command in ("init -q", "add -Af", "commit -qm Release"):
            _git(root, command)
        return root

    def patch(self, root: Path, code: Files) -> bytes:
        _write(root, self.tests | code)
        _git(root, "add -Af")
        patch = _git(root, "diff --cached --binary")
        _git(root, "reset -q --hard")
        return patch


def made_up() -> list[Case]:
    """Ours, for set-ups that few published packages ship. `fix` and `tests` are added to their files."""
    cases = []
    for name, case in tomllib.loads((HERE / "made_up.toml").read_text()).items():
        base = {path: text.encode() for path, text in case["base"].items()}
        tests = {path: base.get(path, b"") + text.encode() for path, text in case["tests"].items()}
        path, old, new = case["fix"]
        cases.append(Case(name, base, tests, {path: base[path].replace(old.encode(), new.encode())}))
    return cases


def released(registry: str, package: str, buggy: str, fixed: str) -> Case:
    """The older release is the repository, and the difference to the newer one is the maintainers' fix."""
    old, new = (_release(registry, package, version) for version in (buggy, fixed))
    changed = {
        path: new.get(path)
        for path in sorted({*old, *new})
        if old.get(path) != new.get(path) and not NOT_THE_FIX.fullmatch(path)
    }
    tests = {path: content for path, content in changed.items() if is_test_file(path)}
    code = {
        path: content for path, content in changed.items() if path not in tests and SOURCE.fullmatch(path)
    }
    return Case(package, old, tests, code)


def listed_in(file: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in file.read_text().splitlines() if line.strip()]


def _release(registry: str, package: str, version: str) -> Files:
    archive = FOLDER / "archives" / f"{package.replace('/', '+')}-{version}.tgz"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        address = _npm_archive(package, version) if registry == "npm" else _pypi_archive(package, version)
        archive.write_bytes(_get(address).content)
    with tarfile.open(fileobj=io.BytesIO(archive.read_bytes())) as tar:
        members = (each for each in tar if each.isfile() and ".." not in PurePosixPath(each.name).parts)
        return {each.name.partition("/")[2]: tar.extractfile(each).read() for each in members}


def _npm_archive(package: str, version: str) -> str:
    return subprocess.check_output(["npm", "view", f"{package}@{version}", "dist.tarball"], text=True).strip()


def _pypi_archive(package: str, version: str) -> str:
    """Not through pip, which would run the package's build to read its name."""
    listing = _get(f"https://pypi.org/simple/{package}/", Accept="application/vnd.pypi.simple.v1+json")
    files = (each for each in listing.json()["files"] if each["filename"].endswith(f"-{version}.tar.gz"))
    return urljoin(str(listing.url), next(files)["url"])


def _get(address: str, **headers: str) -> httpx2.Response:
    return httpx2.get(address, headers=headers, follow_redirects=True, timeout=120).raise_for_status()


def _write(root: Path, files: Files) -> None:
    for path, content in files.items():
        if content is None:
            (root / path).unlink()
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)


def _git(root: Path, command: str) -> bytes:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    return subprocess.check_output(["git", "-C", root, *identity, *command.split()])
