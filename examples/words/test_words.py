import unittest

from words import count_words


class TestWords(unittest.TestCase):
    def test_single_spaces(self):
        self.assertEqual(count_words("a b c"), 3)

    def test_mixed_space(self):
        self.assertEqual(count_words("a   b\nc"), 3)
