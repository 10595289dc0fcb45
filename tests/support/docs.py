"""Reads the commands of a page under docs/, so that a test can run them as they are written."""

import re

from tests.support.daemon import ROOT


def code_blocks(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)
    assert blocks, f"{page} has no {language} block"
    return blocks
