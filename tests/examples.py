"""Files of examples. Each has `=== a title`, its input, a line `---`, and the output that is right for it.

To add one, write its title and input, run the test with PATCHKIT_WRITE_EXAMPLES=1, and read what was written.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Example:
    file: Path
    title: str
    given: str
    expected: str

    def check(self, lines):
        output = "".join(f"{line.rstrip()}\n" for text in lines for line in text.split("\n"))
        if os.environ.get("PATCHKIT_WRITE_EXAMPLES"):
            examples = _read(self.file)
            examples[self.title].expected = output
            parts = (f"=== {one.title}\n{one.given}---\n{one.expected}" for one in examples.values())
            self.file.write_text("\n".join(parts))
        else:
            assert output.rstrip() == self.expected.rstrip()


def _read(file):
    examples = {}
    for text in re.split(r"(?m)^=== ", file.read_text())[1:]:
        title, _, rest = text.partition("\n")
        given, _, expected = rest.partition("\n---\n")
        assert title not in examples, title
        examples[title] = Example(file, title, given.rstrip("\n") + "\n", expected.rstrip("\n") + "\n")
    return examples


def each_example(folder):
    examples = [example for file in sorted(folder.glob("*.txt")) for example in _read(file).values()]
    names = [re.sub(r"\W+", "-", f"{example.file.stem} {example.title}") for example in examples]
    return pytest.mark.parametrize("example", examples, ids=names)
