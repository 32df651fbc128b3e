import unittest

from pages import page_count


class TestPages(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(20, 10), 2)

    def test_partial_page(self):
        self.assertEqual(page_count(21, 10), 3)
