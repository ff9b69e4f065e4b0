import subprocess
from textwrap import dedent

import pytest


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


@pytest.fixture
def write(root):
    def write(files):
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            (root / path).write_bytes(dedent(content).lstrip("\n").encode() if is_text else content)

    return write


@pytest.fixture
def git(root):
    def git(*arguments):
        settings = ["user.name=Test", "user.email=test@example.com", "commit.gpgsign=false"]
        options = [word for setting in [*settings, "protocol.file.allow=always"] for word in ("-c", setting)]
        subprocess.run(["git", *options, *arguments], cwd=root, check=True, capture_output=True)

    return git
