from dataclasses import dataclass

from .money import format_amount, percent_of, split


@dataclass
class Line:
    description: str
    unit_price: int
    quantity: int = 1


class Invoice:
    def __init__(self, customer, lines=None, discount_percent=0):
        self.customer = customer
        self.lines = list(lines or [])
        self.discount_percent = discount_percent

    def add(self, description, unit_price, quantity=1):
        self.lines.append(Line(description, unit_price, quantity))

    def subtotal(self):
        return sum(line.unit_price * line.quantity for line in self.lines)

    def discount(self):
        return percent_of(self.subtotal(), self.discount_percent)

    def tax(self):
        return percent_of(self.subtotal() - self.discount(), self.customer.tax_percent)

    def total(self):
        return self.subtotal() - self.discount() + self.tax()

    def instalments(self, count):
        return split(self.total(), count)

    def render(self):
        rows = [f"Invoice for {self.customer.name}"]
        for line in self.lines:
            rows.append(f"{line.quantity} x {line.description}: {format_amount(line.unit_price)}")
        rows.append(f"Total: {format_amount(self.total())}")
        return "\n".join(rows)
