import unittest

from distance import to_metres


class TestDistance(unittest.TestCase):
    def test_one(self):
        self.assertEqual(to_metres(1), 1000)

    def test_a_half(self):
        self.assertEqual(to_metres(0.5), 500)
