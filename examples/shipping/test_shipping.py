import unittest

from shipping import shipping_cents


class TestShipping(unittest.TestCase):
    def test_small_order(self):
        self.assertEqual(shipping_cents(1000), 499)

    def test_threshold(self):
        self.assertEqual(shipping_cents(5000), 0)
