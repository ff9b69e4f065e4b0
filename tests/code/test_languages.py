"""The same small shop in each language: a cart whose total calls a rounding helper in another file."""

from typing import NamedTuple

import pytest

from turnout.code.index import CodeIndex


class Shop(NamedTuple):
    cart: tuple[str, str]
    money: tuple[str, str]
    namesake: str  # a file named like a library that the cart imports
    helper: str
    total: str
    trace: str  # through the cart into the helper


SHOPS = {
    "python": Shop(
        (
            "src/shop/cart.py",
            """
            import json
            from .money import round_cents
            class Cart:
                @property
                def total(self):
                    # round_cents is in a comment
                    return round_cents(len("round_cents"))
            """,
        ),
        ("src/shop/money.py", "def round_cents(n):\n    return n\n\ndef spare(n):\n    return n\n"),
        "src/shop/json.py",
        "round_cents",
        "Cart.total",
        """Traceback (most recent call last):
          File "C:\\app\\shop\\cart.py", line 7, in total
          File "C:\\app\\shop\\money.py", line 2, in round_cents
        TypeError""",
    ),
    "javascript": Shop(
        (
            "src/cart.js",
            """
            const path = require("path");
            const { roundCents } = require("./money");
            class Cart {
              // roundCents is in a comment
              total() {
                const label = "roundCents";
                return roundCents(label.length);
              }
            }
            """,
        ),
        ("src/money/index.js", "exports.roundCents = (n) => {\n  return n;\n};\nfunction spare() {}\n"),
        "src/path.js",
        "roundCents",
        "Cart.total",
        """TypeError: no
            at exports.roundCents (/srv/app/src/money/index.js:2:3)
            at Cart.total (/srv/app/src/cart.js:7:12)
            at Module._compile (node:internal/modules/cjs/loader:1256:14)""",
    ),
    "typescript": Shop(
        (
            "src/ui/cart.tsx",
            """
            import React from "react";
            import { roundCents } from "../money.js";
            export class Cart {
              // roundCents is in a comment
              total = (): unknown => {
                const label = <b title="roundCents" />;
                return roundCents(label.key);
              };
            }
            """,
        ),
        ("src/money.ts", "export const roundCents = (n: number) => {\n  return n;\n};\ntype Spare = 1;\n"),
        "src/react.ts",
        "roundCents",
        "Cart.total",
        """TypeError: no
            at roundCents (file:///srv/dist/money.js:14:3)
            at async Cart.total (file:///srv/dist/ui/cart.js:31:12)""",
    ),
    "go": Shop(
        (
            "cart/cart.go",
            """
            package cart
            import ("errors"; "example.com/shop/internal/money")
            type Cart struct{}
            // RoundCents is in a comment
            func (c *Cart) Total() int {
                label := "RoundCents"
                return money.RoundCents(len(label))
            }
            """,
        ),
        ("internal/money/round.go", "package money\nfunc RoundCents(n int) int { return n }\n"),
        "errors/errors.go",
        "RoundCents",
        "Cart.Total",
        """panic: runtime error
        goroutine 1 [running]:
        \t/home/ci/shop/internal/money/round.go:2 +0x1d
        \t/home/ci/shop/cart/cart.go:7 +0x25""",
    ),
    "java": Shop(
        (
            "src/main/java/com/example/Cart.java",
            """
            import java.util.List;
            import static com.example.money.Money.roundCents;
            public class Cart {
                // roundCents is in a comment
                int total() {
                    String label = "roundCents";
                    return roundCents(label.length());
                }
            }
            """,
        ),
        (
            "src/main/java/com/example/money/Money.java",
            "class Money {\n  static int roundCents(int n) { return n; }\n}\n",
        ),
        "src/main/java/com/example/util/List.java",
        "roundCents",
        "Cart.total",
        """java.lang.IllegalStateException: no
        \tat com.example.Cart.total(Cart.java:7)
        Caused by: java.lang.ArithmeticException
        \tat java.base/java.lang.Math.addExact(Math.java:883)
        \tat com.example.money.Money.roundCents(Money.java:2)""",
    ),
    "rust": Shop(
        (
            "src/cart.rs",
            """
            use std::fmt;
            use crate::money::{round_cents, Spare};
            pub struct Cart<T>(T);
            impl<T> Cart<T> {
                // round_cents is in a comment
                pub fn total(&self) -> usize {
                    round_cents("round_cents".len())
                }
            }
            """,
        ),
        ("src/money/mod.rs", "pub fn round_cents(n: usize) -> usize {\n    n\n}\npub struct Spare;\n"),
        "src/fmt.rs",
        "round_cents",
        "Cart::total",
        """thread 'main' panicked at src/money/mod.rs:2:5:
           1: shop::cart::Cart<T>::total
                     at ./src/cart.rs:7:9""",
    ),
}


@pytest.fixture(params=SHOPS)
def shop(request):
    return SHOPS[request.param]


@pytest.fixture(params=["\n", "\r\n"], ids=["lf", "bom-crlf"])
def index(request, shop, root, write):
    write(dict([shop.cart, shop.money, (shop.namesake, "unrelated\n"), ("src/shop/__init__.py", b"")]))
    if request.param == "\r\n":
        for file in (root / shop.cart[0], root / shop.money[0]):
            file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    return CodeIndex.of(root, cache=None)


def test_a_method_is_found_with_its_owner(shop, index):
    [found] = index.definitions(shop.total)
    assert (found.path, found.name, found.kind) == (shop.cart[0], shop.total.replace("::", "."), "function")
    assert found.line < 7 <= found.end_line
    assert [found.kind for found in index.definitions("Cart")] == ["type"]
    assert index.definitions(shop.total.replace("Cart", "Basket")) == []


def test_references_leave_out_comments_strings_and_the_definition(shop, index):
    found = {(line.path, line.line) for line in index.references(shop.helper)}
    assert found - {(shop.cart[0], 2)} == {(shop.cart[0], 7)}


def test_imports_are_the_projects_own_files(shop, index):
    assert index.imports(shop.cart[0]) == [shop.money[0]]
    assert index.imports(shop.money[0]) == index.imports("missing.py") == []


def test_a_stack_trace_leads_to_the_innermost_function(shop, index):
    first, second = index.locate("It crashes", shop.trace, limit=2)
    assert (first.path, second.path) == (shop.money[0], shop.cart[0])
    assert first.functions[0].name.endswith(shop.helper)
    assert second.functions[0].name == shop.total.replace("::", ".")


@pytest.mark.parametrize(
    ("importer", "statement", "imported"),
    [
        ("app/a/b.py", "from .. import util", "app/util.py"),
        ("app/a/b.py", "from app.util import *", "app/util.py"),
        ("app/a/b.py", "import app.index as i", "app/index.py"),
        ("app/a/b.py", "from . import name", "app/a/__init__.py"),
        ("web/a.ts", "export * from './lib/index'", "web/lib/index.ts"),
        ("web/a.ts", "import x from './cart.service'", "web/cart.service.ts"),
        ("web/a.ts", "import x from '@/lib/dates'", "web/lib/dates.ts"),
        ("web/a.js", "const x = await import('./lazy.js')", "web/lazy.js"),
        ("src/main.rs", "mod parser;", "src/parser.rs"),
        ("main.go", 'package main\nimport "shop/store"', "store/store.go"),
    ],
)
def test_other_spellings_of_an_import(root, write, importer, statement, imported):
    write({importer: statement, imported: "x", "store/store_test.go": "x", "other/app/util.py": "x"})
    assert CodeIndex.of(root, cache=None).imports(importer) == [imported]


def test_an_import_stays_in_its_language(root, write):
    write({"main.py": "import store", "store.js": "x", "store/db.go": "x"})
    assert CodeIndex.of(root, cache=None).imports("main.py") == []


def test_other_languages_are_searched_as_text(root, write):
    write({"lib/invoice.rb": "# tax\n" * 50 + "def overdue_fee\nend\n", "lib/user.rb": "def name\nend\n"})
    index = CodeIndex.of(root, cache=None)
    assert index.search("OVERDUE_fee") == [("lib/invoice.rb", 51, "def overdue_fee")]
    assert index.search(".*") == index.search(" ") == []
    assert len(index.search("tax", limit=3)) == 3
    best = index.locate("The overdue fee is doubled", "")[0]
    assert (best.path, best.functions[0].name) == ("lib/invoice.rb", "lines 41-52")


def test_broken_and_deeply_nested_code_is_still_indexed(root, write):
    write({"a.py": "def good(): pass\ndef bad(:\n", "b.js": "function deep() {\n" + "[\n" * 20_000})
    index = CodeIndex.of(root, cache=None)
    assert [found.path for found in index.definitions("good")] == ["a.py"]
    assert index.locate("deep", "")[0].path == "b.js"
