"""Reads the commands of a page under docs/, so that a test can run them as they are written."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.daemon import QUANTD, ROOT


def text_of(page, section=None):
    """The page, or what it has under one heading of the second level."""
    text = (ROOT / "docs" / page).read_text()
    if section:
        (text,) = re.findall(rf"^## {re.escape(section)}\n(.*?)(?=^## |\Z)", text, re.M | re.S)
    return text


def code_blocks(page, language, section=None):
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", text_of(page, section), re.M | re.S)
    assert blocks, f"{page} has no {language} block"
    return blocks


def run_commands(commands, *folders, cwd=None):
    """Runs them in a shell that finds quantd, and the programs in `folders`."""
    path = os.pathsep.join(map(str, [Path(QUANTD).parent, *folders, os.environ["PATH"]]))
    done = subprocess.run(["sh", "-ec", commands], cwd=cwd, env={**os.environ, "PATH": path}, capture_output=True)
    assert done.returncode == 0, f"{commands}\n{done.stderr.decode()}"
