"""The ops that each front end reads, from the rows of its tables. Run it to bring docs/ops.md up to date:

python3 -m tests.support.op_lists
"""

import re

from tests.support.daemon import ROOT

PAGE = ROOT / "docs/ops.md"


def names_in(folder, pattern):
    sources = "".join(path.read_text() for path in (ROOT / folder).rglob("*.c"))
    return {name for row in re.findall(pattern, sources, re.MULTILINE) for name in row.split(",")}


TENSORFLOW = names_in("lib/tensorflow/import/ops", r'\{ "(\w+)", [a-z]\w*, \w+,')
ONNX = names_in("lib/onnx/ops", r'^    (?:\{ |[A-Z_]+\()"([\w.]+)", \w')
TFLITE = names_in("lib/tflite/read", r'ROW\("([\w,]+)"')


def current_page():
    """The page, with its table as the code has it."""
    lists = {"TensorFlow": TENSORFLOW, "ONNX": ONNX, "Float `.tflite`": TFLITE}
    rows = "".join(f"| {name} | {', '.join(sorted(ops, key=str.lower))} |\n" for name, ops in lists.items())
    return re.sub(r"(?<=\|---\|---\|\n)(\|.*\n)*", rows, PAGE.read_text(), count=1)


if __name__ == "__main__":
    PAGE.write_text(current_page())
