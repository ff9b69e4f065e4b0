import unittest

from billing.customers import Customer
from billing.invoice import Invoice, Line
from billing.money import format_amount, parse_amount


class InvoiceTest(unittest.TestCase):
    def test_tax_is_added(self):
        invoice = Invoice(Customer("Acme", "ap@acme.example", 10), [Line("Seat", 1000, 3)])
        self.assertEqual(invoice.total(), 3300)

    def test_discount(self):
        invoice = Invoice(Customer("Acme", "ap@acme.example"), [Line("Seat", 1000)], 25)
        self.assertEqual(invoice.total(), 750)

    def test_instalments(self):
        invoice = Invoice(Customer("Acme", "ap@acme.example"), [Line("Seat", 900)])
        self.assertEqual(invoice.instalments(3), [300, 300, 300])

    def test_amounts_as_text(self):
        self.assertEqual(format_amount(parse_amount("$1,204.50")), "$1,204.50")
