import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from turnout.code.cache import OutlineCache
from turnout.code.files import MAX_FILE_BYTES
from turnout.code.index import CodeIndex
from turnout.code.outline import outline
from turnout.core.errors import Invalid, TooLarge

FILES = {"a.py": "import b\ndef alpha(): pass\n", "b.py": "def beta(): pass\n", "c.md": "gamma\n"}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def paths(root):
    return CodeIndex.of(root, cache=None).paths


def test_only_changed_files_are_parsed_and_earlier_commits_are_kept(root, write, git, cache):
    write(FILES)
    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    assert CodeIndex.of(root, cache=cache).parsed == 3

    write({"a.py": "def omega(): pass\n"})
    git("rm", "c.md")
    git("commit", "-am", "Second")
    second = CodeIndex.of(root, cache=cache)
    assert (second.parsed, second.paths) == (1, ["a.py", "b.py"])
    assert second.definitions("omega") and not second.definitions("alpha")

    git("checkout", "HEAD~")
    first = CodeIndex.of(root, cache=cache)
    assert first.parsed == 0
    assert first.definitions("alpha") and not first.definitions("omega")


def test_a_cached_index_of_another_checkout_answers_as_a_fresh_one(root, write, cache, tmp_path):
    write(FILES)
    fresh = CodeIndex.of(root, cache=cache)
    cached = CodeIndex.of(shutil.copytree(root, tmp_path / "other"), cache=cache)
    assert cached.parsed == 0
    assert cached.locate("alpha", "beta gamma") == fresh.locate("alpha", "beta gamma")
    assert cached.imports("a.py") == ["b.py"]


def test_a_change_that_keeps_size_and_time_is_seen(root, write, cache):
    write(FILES)
    CodeIndex.of(root, cache=cache)
    before = (root / "b.py").stat()
    write({"b.py": "def zeta(): pass\n"})
    os.utime(root / "b.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert CodeIndex.of(root, cache=cache).definitions("zeta")


@pytest.mark.parametrize("damage", ["file", "row"])
def test_a_damaged_cache_is_rebuilt(root, write, cache, damage):
    write(FILES)
    CodeIndex.of(root, cache=cache)
    if damage == "file":
        (cache / "outlines.sqlite").write_bytes(b"rubbish" * 1000)
    else:
        with closing(sqlite3.connect(cache / "outlines.sqlite")) as database, database:
            database.execute("UPDATE outlines SET record = x'00'")
    assert [CodeIndex.of(root, cache=cache).parsed for _ in range(2)] == [3, 0]


def test_a_cache_that_cannot_be_written_only_costs_time(root, write, cache):
    write(FILES)
    cache.write_text("a file is in the way")
    assert CodeIndex.of(root, cache=cache).definitions("alpha")


def test_runs_share_a_cache(root, write, cache):
    write(FILES)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: CodeIndex.of(root, cache=cache).imports("a.py"), range(8)))
    assert found == [["b.py"]] * 8
    assert CodeIndex.of(root, cache=cache).parsed == 0


def test_the_oldest_unused_outlines_make_room(cache):
    store = OutlineCache(cache, max_stale_bytes=50)
    for key in (b"1", b"2", b"3"):
        store.store({key: outline(b"word", None)}, in_use={key})
    assert set(store.load({b"1", b"2", b"3"})) == {b"2", b"3"}


def test_binary_huge_minified_and_secret_files_are_left_out(root, write):
    write(
        {
            "kept.py": "x = 1\n",
            ".env.example": "KEY=\n",
            ".env": "KEY=1\n",
            "binary.py": b"\x7fELF\0\1",
            "huge.py": b"x = 1\n" * (MAX_FILE_BYTES // 6 + 1),
            "bundle.js": "a();" * 5000,
            "node_modules/left/index.js": "x",
            "env/pyvenv.cfg": "home = /",
        }
    )
    os.mkfifo(root / "pipe.py")
    assert paths(root) == [".env.example", "kept.py"]


def test_a_file_that_is_not_utf8_is_searched_and_left_as_it_is(root, write):
    content = "# café\r\ndef brew():\r\n    return grind('é')\r\n".encode("latin-1")
    write({"old.py": content})
    index = CodeIndex.of(root, cache=None)
    assert index.definitions("brew")[0][:3] == ("old.py", 2, 3)
    assert index.references("grind") == index.search("grind") == [("old.py", 3, "    return grind('é')")]
    assert (root / "old.py").read_bytes() == content


def test_symbolic_links_are_never_followed(root, write, tmp_path):
    write({"kept.py": "x = 1\n"})
    (tmp_path / "outside.py").write_text("private = 1\n")
    for name, target in {"file.py": "../outside.py", "up": "..", "loop": "loop", "gone.py": "no"}.items():
        (root / name).symlink_to(target)
    index = CodeIndex.of(root, cache=None)
    assert index.paths == ["kept.py"]

    (root / "kept.py").unlink()
    (root / "kept.py").symlink_to("../outside.py")
    assert index.search("private") == []


def test_submodules_and_ignored_files_are_left_out(root, write, git):
    write({"lib/inner.py": "x\n", "app/main.py": "x\n", "app/out/built.js": "x\n", ".gitignore": "out/\n"})
    for step in (["init"], ["add", "."], ["commit", "-m", "Library"]):
        git("-C", "lib", *step)
    git("init")
    git("add", "app")
    git("submodule", "add", "./lib", "lib")
    assert paths(root) == [".gitignore", ".gitmodules", "app/main.py"]
    assert paths(root / "app") == ["main.py"]


@pytest.mark.parametrize("pattern", ["*", "out/", "out/*", "*.py"])
def test_an_ignored_folder_is_searched_when_it_is_the_one_named(root, write, git, pattern):
    write({"out/deep/pkg/a.py": "x\n", "out/deep/b.py": "x\n", ".gitignore": pattern})
    git("init")
    assert paths(root / "out") == ["deep/b.py", "deep/pkg/a.py"]
    assert paths(root / "out/deep") == ["b.py", "pkg/a.py"]


@pytest.mark.parametrize("in_git", [True, False])
def test_an_empty_repository_has_no_answers(root, git, cache, in_git):
    if in_git:
        git("init")
    index = CodeIndex.of(root, cache=cache)
    assert (
        index.locate("a", "b") == index.search("a") == index.definitions("a") == index.references("a") == []
    )


def test_odd_file_names(root, write):
    write({"naïve file.py": "x\n", "line\nbreak.py": "x\n", "Makefile": "x\n", "全角\u3000空白.py": "x\n"})
    assert paths(root) == ["Makefile", "naïve file.py", "全角\u3000空白.py"]


def test_a_missing_folder_and_too_much_text_are_refused(root, write, monkeypatch):
    with pytest.raises(Invalid, match="is not a folder"):
        paths(root / "missing")
    write(FILES)
    monkeypatch.setattr("turnout.code.index.MAX_TEXT_BYTES", 20)
    with pytest.raises(TooLarge, match="Name a subfolder"):
        paths(root)
