import pytest

from tests.sandboxes import write
from turnout.testbed import is_test_file, related_tests


def test_what_is_a_test_file():
    tests = (
        "test_a.py app/tests.py conftest.py tests/data.json a.spec.tsx __tests__/a.js a_test.go ATest.java"
    )
    others = "contest.py latest.js src/lib.rs Contest.java Testimonial.java testing.go docs/tests.md"
    assert [path for path in f"{tests} {others}".split() if is_test_file(path)] == tests.split()


FILES = {
    "shop/money.py": "",
    "shop/cart.py": "from .money import cents",
    "tests/test_money.py": "",
    "tests/test_checkout.py": "from shop.cart import Cart",
    "tests/test_tax.py": "from shop import (\n    rates,\n    money,\n)",
    "tests/test_users.py": "import shop.users  # no\nmoney = 1",
    "tests/helpers.py": "import shop.money",
    "web/test/page.js": 'import {\n  a,\n} from "../src/date-range.js";\nit("a", () => {})',
    "web/test/helpers.js": 'import "../src/date-range.js";',
    "pay/card_test.go": "",
    "other/other_test.go": "",
    "core/src/lib.rs": "#[test] fn a() {}",
    "core/tests/api.rs": "#[tokio::test] async fn b() {}",
    "src/test/java/CartTest.java": "",
}


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("shop/money.py", ["tests/test_money.py", "tests/test_tax.py", "tests/test_checkout.py"]),
        ("tests/test_users.py", ["tests/test_users.py"]),
        ("web/src/date-range.ts", ["web/test/page.js"]),
        ("pay/refund.go", ["pay/card_test.go"]),
        ("core/src/lib.rs", ["core/src/lib.rs", "core/tests/api.rs"]),
        ("src/main/java/Cart.java", ["src/test/java/CartTest.java"]),
        ("README.md", []),
    ],
)
def test_related_tests_come_closest_first(tmp_path, changed, expected):
    assert related_tests(write(tmp_path, FILES), [changed]) == expected
