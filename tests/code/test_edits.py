"""Edits as models write them."""

import pytest

from turnout.code.edits import EDIT_FORMAT, apply_edits
from turnout.core.errors import Invalid

CART = '''\
"""Carts."""

import os
from math import ceil


class Cart:
    # Cached by the caller.
    @property
    def total(self):
        return 1

    def count(self):
        return 0


def ship():
    return 3
'''
SHIP = "def ship():\n    return 4"


@pytest.fixture
def edited(root, write):
    def edited(reply, path="shop/cart.py", content=CART):
        write({path: content.encode()})
        assert apply_edits(root, reply) == [path]
        return (root / path).read_text()

    return edited


@pytest.mark.parametrize(
    "reply",
    [
        f"shop/cart.py\n```python\n{SHIP}\n```",
        f"### **File: `shop/cart.py`**\n\n```py\n{SHIP}\n```\nThat mends it.",
        f"```python\n# shop/cart.py\n{SHIP}\n```",
        f"```python:shop/cart.py\n{SHIP}\n```",
        f"In `shop/cart.py`, change this:\n```python\n{SHIP}\n```",
        f"cart.py\n```python\n{SHIP}\n```",
        f"```\n{SHIP}\n```\nThen run:\n```sh\npytest\n```",
        f"<think>\n```python\ndef ship(): 0\n```\n</think>\nshop/cart.py\n~~~\n{SHIP}\n~~~".replace(
            "\n", "\r\n"
        ),
        f"Before:\n```python\ndef ship():\n    return 3\n```\nAfter:\n```python\n{SHIP}\n```",
        f"shop/cart.py\n```python\n# ... existing code ...\n\n{SHIP}\n```",
        f"shop/cart.py\n```python\n{CART.replace('3', '4')}```",
        "shop/cart.py\n<<<<<<< SEARCH\nreturn 3\n=======\nreturn 4\n>>>>>>> REPLACE",
    ],
)
def test_many_spellings_of_one_edit(edited, reply):
    assert edited(reply) == CART.replace("3", "4")


@pytest.mark.parametrize(
    "code",
    [
        "def total(self):\n    return 2",
        "    @property\n    def total(self):\n        return 2",
        "class Cart:\n    def total(self):\n        return 2",
        "class Cart:\n\tdef total(self):\n\t\treturn 2\n\tdef count(self): ...",
    ],
)
def test_a_method_keeps_its_class_decorator_and_comment(edited, code):
    assert edited(f"shop/cart.py\n```python\n{code}\n```") == CART.replace("return 1", "return 2")


def test_new_imports_and_helpers_go_where_they_belong(edited):
    code = "import os\nimport re\nfrom math import ceil, floor\n\ndef fee():\n    return 1\n\n" + SHIP
    expected = CART.replace("ceil\n", "ceil, floor\nimport re\n").replace("3", "4")
    expected = expected.replace("def ship", "def fee():\n    return 1\n\n\ndef ship")
    assert edited(f"shop/cart.py\n```python\n{code}\n```") == expected


@pytest.mark.parametrize(
    ("path", "content", "code"),
    [
        (
            "a.js",
            "export function f() {\n  return 1;\n}\nfunction g() {}\n",
            "function f() {\n  return 2;\n}",
        ),
        ("a.js", "class A {\n  f() {\n    return 1;\n  }\n  g() {}\n}\n", "f() {\n  return 2;\n}"),
        (
            "a.js",
            "module.exports = {\n  f() {\n    return 1;\n  },\n  g() {},\n};\n",
            "f() {\n  return 2;\n},",
        ),
        ("a.ts", "export const f = (n: number) => 1;\n", "export const f = (n: number) => 2;"),
        (
            "a.go",
            "package a\n\nfunc (a A) F() int {\n\treturn 0\n}\n\nfunc (b *B) F() int {\n\treturn 1\n}\n",
            "func (b *B) F() int {\n    return 2\n}",
        ),
        (
            "A.java",
            "class A {\n    int f() { return 0; }\n"
            "    @Override\n    int f(int n) {\n        return 1;\n    }\n}\n",
            "int f(int n) {\n    return 2;\n}",
        ),
        (
            "a.rs",
            "impl A {\n    #[inline]\n    fn f(&self) -> i8 {\n        1\n    }\n    fn g() {}\n}\n",
            "fn f(&self) -> i8 {\n    2\n}",
        ),
    ],
)
def test_a_function_is_replaced_in_each_language(edited, path, content, code):
    assert edited(f"{path}\n```\n{code}\n```", path, content) == content.replace("1", "2")


@pytest.mark.parametrize(
    ("path", "content", "code", "expected"),
    [
        ("a.go", 'package a\n\nimport (\n\t"os"\n)\n', 'import "fmt"', 'import (\n\t"os"\n\t"fmt"\n)'),
        ("a.go", 'package a\n\nimport ("os")\n', 'import "fmt"', '"os"\n\t"fmt"\n'),
        ("a.ts", "import { a } from 'x';\n", 'import { a, b } from "x";', 'import { a, b } from "x";\n'),
        ("a.rs", "use x::a;\nfn f() {}\n", "use x::{a, b};", "use x::{a, b};\nfn f"),
        ("A.java", "package p;\nclass A {}\n", "import q.B;", "package p;\n\nimport q.B;\nclass"),
        ("a.py", "#!/bin/env python\nx = 1\n", "import os", "#!/bin/env python\nimport os\nx"),
        ("a.py", "# Licence.\n", "import os", "# Licence.\nimport os\n"),
        ("a.py", "from __future__ import annotations\n", "import os", "annotations\nimport os"),
        ("a.js", "'use client';\nlet x;\n", "import a from 'a';", "'use client';\n\nimport a from 'a';\n"),
    ],
)
def test_an_import_is_added_in_each_language(edited, path, content, code, expected):
    assert expected in edited(f"{path}\n```\n{code}\n```", path, content)


def test_a_name_that_two_classes_define_is_not_guessed(edited):
    content = "class A:\n    def f(self): return 1\nclass B:\n    def f(self): return 2\n"
    with pytest.raises(Invalid, match="f is ambiguous"):
        edited("a.py\n```\ndef f(self): return 3\n```", "a.py", content)


def test_the_inside_of_a_string_is_not_indented(edited):
    text = edited('shop/cart.py\n```\ndef count(self):\n    return """a\nb"""\n```')
    assert '        return """a\nb"""\n' in text


def test_new_files_in_an_empty_repository(root):
    reply = "tests/test_a.py\n```python\nassert 1\n```\nREADME.md\n````md\n```sh\nls\n```\n````"
    assert apply_edits(root, reply) == ["README.md", "tests/test_a.py"]
    assert (root / "README.md").read_text() == "```sh\nls\n```\n"
    assert sorted(path.name for path in root.iterdir()) == ["README.md", "tests"]


def test_the_format_that_the_model_is_shown_is_one_that_applies(root, write):
    write({"file.py": "def name(arguments):\n    pass\n", "file.toml": "a = 1\n"})
    reply = EDIT_FORMAT.replace("every line of the new body", "return 1")
    assert apply_edits(root, reply.replace("old lines", "a = 1").replace("new lines", "a = 2")) == [
        "file.py",
        "file.toml",
    ]
    assert (root / "file.toml").read_text() == "a = 2\n"
