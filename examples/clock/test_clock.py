import unittest

from clock import format_duration


class TestClock(unittest.TestCase):
    def test_two_digits(self):
        self.assertEqual(format_duration(75), "1:15")

    def test_padded(self):
        self.assertEqual(format_duration(65), "1:05")
