"""The links between the README, the pages under docs/ and the sources."""

import re
import unittest

from tests.support.daemon import ROOT


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


class Links(unittest.TestCase):
    pages = sorted((ROOT / "docs").glob("*.md"))

    def test_each_leads_to_a_file_and_a_heading(self):
        for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *self.pages]:
            for target, anchor in links(page):
                self.assertTrue(target.exists(), f"{page.name} links to {target}")
                if anchor:
                    self.assertIn(anchor, anchors(target), f"{page.name} links to {target.name}")

    def test_the_readme_links_to_every_page(self):
        self.assertEqual(
            {target for target, _ in links(ROOT / "README.md") if target.suffix == ".md"},
            {*self.pages, ROOT / "CHANGELOG.md"},
        )
