import unittest

from leap import is_leap


class TestLeap(unittest.TestCase):
    def test_ordinary(self):
        self.assertEqual(is_leap(2024), True)

    def test_century(self):
        self.assertEqual(is_leap(1900), False)

    def test_fourth_century(self):
        self.assertEqual(is_leap(2000), True)
