import pytest

from turnout.code.clues import read_clues
from turnout.code.index import CodeIndex

TWIN = "def apply_discount(price):\n    return price\n"


@pytest.fixture
def ranked(root, write):
    def ranked(files, title, body=""):
        write(files)
        return [file.path for file in CodeIndex.of(root, cache=None).locate(title, body)]

    return ranked


@pytest.mark.parametrize(
    "title", ["Discounts are wrong", "applyDiscount fails", "“discount”\u00a0is wrong", "{{apply_discount}}"]
)
def test_words_match_however_they_are_spelled(ranked, title):
    assert ranked({"a.py": "def ship(): pass\n", "z.py": TWIN}, title)[0] == "z.py"


@pytest.mark.parametrize(
    "side",
    ["tests/a.py", "a_test.go", "a.spec.ts", "test/a.js", "docs/a.py", "a.md", "a.yaml", "vendor/a.py"],
)
def test_the_program_comes_before_its_tests_and_docs(ranked, side):
    assert ranked({side: TWIN, "z.py": TWIN}, "Discount is wrong") == ["z.py", side]


@pytest.mark.parametrize("path", ["app/test/client.py", "src/main/java/com/example/Shop.java"])
def test_program_files_in_folders_with_misleading_names(ranked, path):
    assert ranked({path: TWIN, "a.yaml": TWIN}, "Discount is wrong")[0] == path


@pytest.mark.parametrize(
    "mention",
    [
        "see shop/b/rules.py",
        r"see shop\b\rules.py",
        "https://example.com/o/r/blob/main/shop/b/rules.py#L2",
        "I think it is shop/b/rules.py:2 that does this",
        "shop.b.rules.apply_discount does it",
    ],
)
def test_a_named_file_beats_its_twin(ranked, mention):
    files = {"shop/a/rules.py": TWIN, "shop/b/rules.py": TWIN}
    assert ranked(files, "Discount is wrong", mention)[0] == "shop/b/rules.py"


def test_a_rare_word_of_the_title_names_its_file(ranked):
    files = {f"other{number}.py": "x" for number in range(10)}
    files |= {"payroll/base.py": "rounds", "tools/payroll.py": "rounds"}
    assert ranked(files, "payroll rounds badly")[0] == "tools/payroll.py"


def test_a_named_method_beats_a_file_with_the_same_words(ranked):
    files = {
        "a.py": "class Cart:\n  def other(self): pass\nclass Bill:\n  def total(self): pass\n",
        "b.py": "class Cart:\n  def total(self): pass\nclass Bill:\n  def other(self): pass\n",
    }
    assert ranked(files, "Cart.total() is wrong")[0] == "b.py"


def test_a_quoted_message_beats_the_same_words_in_another_order(ranked):
    files = {"a.py": 'fail("declined issuer by was card")', "b.py": 'fail("card was declined by issuer")'}
    assert ranked(files, "Checkout", "Error: Card was declined by issuer")[0] == "b.py"


def test_what_the_best_file_imports_comes_before_its_twin(ranked):
    files = {
        "checkout.py": "import z\ndef checkout(): pass\n",
        "other.py": "import a",
        "a.py": TWIN,
        "z.py": TWIN,
    }
    assert ranked(files, "checkout() ignores the discount")[:2] == ["checkout.py", "z.py"]


def test_a_librarys_frame_is_not_taken_for_our_file_of_that_name(ranked):
    files = {"shop/parse.py": "def read(): pass\n", "shop/links.py": "def follow(): pass\n"}
    trace = 'File "/srv/shop/links.py", line 1, in follow\nFile "/usr/lib/urllib/parse.py", line 9, in split'
    assert ranked(files, "Crash", trace)[0] == "shop/links.py"


def test_the_line_of_a_frame_picks_the_function(root, write):
    write({"main.go": "package main\nfunc one() {\n}\nfunc two() {\n}\n"})
    [file] = CodeIndex.of(root, cache=None).locate("Panic", "\t/build/main.go:5 +0x1d")
    assert file.functions[0].model_dump() == {"name": "two", "start_line": 4, "end_line": 5}


@pytest.mark.parametrize(
    ("line", "frame"),
    [
        ("File ~/code/shop/cart.py:26, in Cart.total(self)", ("/code/shop/cart.py", 26, "total")),
        ("shop/cart.py:26: in total", ("shop/cart.py", 26, "total")),
        ("total@https://example.com/js/cart.js?v=3:26:1", ("/js/cart.js", 26, "total")),
        ("src/cart.ts(26,5): error TS2322", ("src/cart.ts", 26, "")),
        ("\tat app//shop.Cart$Line.total(Cart.java:26)", ("shop/Cart.java", 26, "total")),
    ],
)
def test_other_forms_of_a_frame(line, frame):
    [found] = read_clues("", line).frames
    assert found.path.endswith(frame[0])
    assert found[1:] == frame[1:]


@pytest.mark.parametrize(
    "piece", ["", "\ud83d", "a.", "a/", "{code:", "`", "at a", 'File "', "a@", "a.py:1\n"]
)
def test_any_ticket_gets_ten_files(ranked, piece):
    files = {f"{number}.py": "...\n" for number in range(12)}
    assert len(ranked(files, piece * 5000, piece * 300_000)) == 10
