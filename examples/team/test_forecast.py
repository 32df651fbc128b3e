import unittest

from forecast import describe


class TestForecast(unittest.TestCase):
    def test_mild(self):
        self.assertEqual(describe(20), "20 C (68 F)")

    def test_cold(self):
        self.assertEqual(describe(-40), "-40 C (-40 F)")
