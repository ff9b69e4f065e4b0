"""Which of the host's files a command may see: programs and their libraries, never their settings."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = ("python3", "uv", "node", "npm", "npx", "go", "cargo", "rustc", "rustdoc", "java", "mvn", "git")
SYSTEM_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))
SYSTEM_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
SYSTEM_SETTINGS = (
    "alternatives",
    "ld.so.cache",
    "os-release",
    "mime.types",
    "protocols",
    "services",
    "fonts",
    "java",
    "java-*",
    "maven/m2.conf",
    "maven/logging",
    "ssl/certs",
    "ssl/cert.pem",
    "pki/tls/certs",
    "pki/tls/cert.pem",
    "pki/ca-trust",
    "ca-certificates",
    "crypto-policies",
)

# How a toolchain's folder is recognised, and what it needs beyond SYSTEM_PARTS. Any other folder may be
# somebody's own (~/bin, ~/.local, ~/.cargo), so only the program itself is taken from it.
LAYOUTS: dict[str, tuple[str, ...]] = {
    "libexec/pyenv": ("shims", "versions", "version", "plugins", "pyenv.d"),
    "conda-meta": ("go", "ssl", "*-conda-linux-gnu"),
    "lib/python3*/os.py": (),
    "include/node": (),
    "pkg/tool": ("pkg", "src", "go.env", "VERSION"),
    "lib/jvm.cfg": ("conf", "jmods", "release"),
    "bin/m2.conf": ("boot", "conf/logging"),
}


@dataclass(frozen=True)
class Toolchains:
    paths: tuple[Path, ...]
    programs: dict[str, Path]
    search_path: tuple[Path, ...]
    env: dict[str, str]


def find_toolchains(extra: Iterable[Path] = ()) -> Toolchains:
    """The toolchains on PATH. Each `extra` folder is shown whole, and its bin/ is searched."""
    programs = {name: Path(found).resolve() for name in PROGRAMS if (found := shutil.which(name))}
    extra = [folder.resolve() for folder in extra]
    paths = [path for prefix in SYSTEM_PREFIXES for path in _parts(prefix, SYSTEM_PARTS)]
    paths += [*_parts(Path("/etc"), SYSTEM_SETTINGS), *extra]
    search_path = [folder / "bin" for folder in extra]
    for program in programs.values():
        if any(map(program.is_relative_to, paths)):
            continue
        if parts := _installation(program):
            paths += parts
            search_path.append(program.parent)
        else:
            paths.append(program)
    env = {name: os.environ[name] for name in ("PYENV_VERSION", "RUSTUP_TOOLCHAIN") if name in os.environ}
    if chosen := _pyenv_version(programs.get("python3")):
        env = {"PYENV_VERSION": chosen} | env
        real = programs["python3"].parents[1] / "versions" / env["PYENV_VERSION"] / "bin/python3"
        if real.exists():  # the shim would add a tenth of a second to every run
            programs["python3"] = real
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    if parts := _parts(rustup, ("toolchains", "settings.toml", "update-hashes", "downloads", "tmp")):
        paths += parts
        env["RUSTUP_HOME"] = str(rustup)
    search_path += [prefix / "bin" for prefix in reversed(SYSTEM_PREFIXES)]
    return Toolchains(tuple(dict.fromkeys(paths)), programs, tuple(search_path), env)


def _pyenv_version(python: Path | None) -> str | None:
    """The host's choice. Otherwise pyenv would follow a repository's .python-version, installed or not."""
    if not python or python.parent.name != "shims" or not (python.parent.parent / "pyenv.d").exists():
        return None
    file = python.parent.parent / "version"
    return ":".join(file.read_text().split()) if file.is_file() else "system"


def _installation(program: Path) -> list[Path]:
    prefix = program.parent.parent
    if Path.home().resolve().is_relative_to(prefix) or prefix.name == ".local":
        return []
    layouts = [parts for marker, parts in LAYOUTS.items() if any(prefix.glob(marker))]
    return [path for parts in layouts for path in _parts(prefix, SYSTEM_PARTS + parts)]


def _parts(prefix: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(prefix.glob(pattern)) if path.exists()]
