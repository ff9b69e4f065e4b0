import csv
import io
from dataclasses import dataclass


@dataclass
class Customer:
    name: str
    email: str
    tax_percent: float = 0


class Directory:
    def __init__(self):
        self._by_email = {}

    def __len__(self):
        return len(self._by_email)

    def save(self, customer):
        self._by_email[customer.email.strip().lower()] = customer

    def find(self, email):
        return self._by_email.get(email.strip().lower())

    def import_csv(self, text):
        for row in csv.DictReader(io.StringIO(text)):
            self.save(Customer(row["name"], row["email"], float(row["tax_percent"] or 0)))
