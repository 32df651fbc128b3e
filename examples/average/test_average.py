import unittest

from average import average


class TestAverage(unittest.TestCase):
    def test_some(self):
        self.assertEqual(average([1, 2, 6]), 3)

    def test_empty(self):
        self.assertEqual(average([]), 0.0)
