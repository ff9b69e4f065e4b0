import unittest
from datetime import date

from billing.customers import Directory
from billing.periods import renewal_dates


class AccountsTest(unittest.TestCase):
    def test_import(self):
        directory = Directory()
        directory.import_csv("name,email,tax_percent\nAcme,ap@acme.example,7.5\n")
        self.assertEqual(directory.find("ap@acme.example").tax_percent, 7.5)

    def test_renewals_cross_the_year(self):
        self.assertEqual(renewal_dates(date(2024, 11, 15), 2), [date(2024, 12, 15), date(2025, 1, 15)])
