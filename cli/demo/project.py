"""A small project with a real bug, and the ticket that reports it."""

from io import BytesIO

NAME = "acme/billing"

SUMMARY = "Splitting a bill three ways loses a cent"
DESCRIPTION = (
    "A bill of 100.00 split between three people charges each of them 33.33, so we collect 99.99. "
    "The shares should add up to the total."
)
COMMENTS = ["Finance sees the same with 10.00 between six people: four cents are missing."]
VERDICT = "One thing, and then it can go in."
REMARK = "Please say in the docstring who pays the odd cents."
LOG = b"WARN invoice 1042: split_evenly(10000, 3) gave [3333, 3333, 3333], short by 1\n"

FILES = {
    "README.md": "# Billing\n\nAmounts are whole cents. Run the tests with `python -m unittest`.\n",
    "billing/__init__.py": "",
    "billing/money.py": '''\
def format_cents(cents):
    """1234 becomes "12.34"."""
    sign = "-" if cents < 0 else ""
    return f"{sign}{abs(cents) // 100}.{abs(cents) % 100:02}"
''',
    "billing/shares.py": '''\
def split_evenly(total_cents, people):
    """What each person pays of a bill, in cents."""
    if people < 1:
        raise ValueError("a bill needs at least one payer")
    return [total_cents // people] * people
''',
    "billing/tax.py": '''\
def with_tax(net_cents, percent):
    """The gross amount, with half a cent rounded up."""
    return (net_cents * (100 + percent) + 50) // 100
''',
    "tests/__init__.py": "",
    "tests/test_shares.py": """\
import unittest

from billing.shares import split_evenly


class SplitEvenly(unittest.TestCase):
    def test_an_even_bill(self):
        self.assertEqual(split_evenly(900, 3), [300, 300, 300])

    def test_nobody_to_pay(self):
        with self.assertRaises(ValueError):
            split_evenly(900, 0)
""",
}


def attachments() -> dict[str, bytes]:
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", (160, 90), "white")
    ImageDraw.Draw(picture).text((10, 10), "Bill: 100.00\n3 x 33.33\nPaid: 99.99", fill="black")
    picture.save(screenshot := BytesIO(), "PNG")
    return {"reconciliation.log": LOG, "screenshot.png": screenshot.getvalue()}
