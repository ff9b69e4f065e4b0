"""Released Python packages as source to search. They are unpacked, and never installed or run."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from platformdirs import user_cache_path

RELEASES = user_cache_path("turnout") / "benchmark-releases"


def release(package: str, version: str, folder: Path) -> Path:
    source = folder / f"{package}-{version}"
    if not source.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        # These only choose among a release's wheels.
        python = "3.6" if package == "scikit-learn" and version.startswith("0.") else "3.9"
        choice = ["--only-binary=:all:", "--python-version", python, "--platform", "manylinux2014_x86_64"]
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            pip = [Path(sys.executable).with_name("pip"), "download", "--quiet", "--no-deps", *choice]
            subprocess.run([*pip, "--dest", scratch, f"{package}=={version}"], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(Path(scratch, "source"))
            Path(scratch, "source").rename(source)
    return source
