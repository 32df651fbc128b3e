import unittest

from invoices import tax_cents, total_cents


class TestInvoices(unittest.TestCase):
    def test_rounds_up(self):
        self.assertEqual(tax_cents(999, 19), 190)

    def test_rounds_down(self):
        self.assertEqual(tax_cents(1001, 19), 190)

    def test_total(self):
        self.assertEqual(total_cents(999, 19), 1189)
