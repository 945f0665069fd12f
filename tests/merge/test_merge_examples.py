"""Whole merges, with every reason and every line of the result. The examples are in examples/.

One text holds the three versions. A line that starts with `o+` or `o-` is one that our patch adds or removes.
`t+` and `t-` are upstream's, and `b+` and `b-` both sides'. Other lines are indented by three spaces. `@ PATH` begins a
file, which is a.c at first. A file with no lines does not exist.
"""

import difflib
from collections import defaultdict
from pathlib import Path

from bumps import merge
from examples import each_example

SIDES = {"": "bot", "o+": "o", "o-": "bt", "t+": "t", "t-": "bo", "b+": "ot", "b-": "b"}


def versions(text):
    files, path = {side: defaultdict(str) for side in "bot"}, "a.c"
    for line in text.splitlines():
        if line.startswith("@ "):
            path = line[2:]
            continue
        for side in SIDES[line[:2].strip()]:
            files[side][path] += line[3:] + "\n"
    return (dict(files[side]) for side in "bot")


def changes(base, side):
    return {path: side.get(path) for path in sorted({*base, *side}) if base.get(path) != side.get(path)}


@each_example(Path(__file__).parent / "examples")
def test_example(example):
    base, ours, theirs = versions(example.given)
    merged, result = merge(base, changes(base, ours), changes(base, theirs))
    lines = [f"{hunk.file}:{hunk.line}: {hunk.state}{hunk.message and ': '}{hunk.message}" for hunk in merged.hunks]
    lines += [f"lost: {hunk.lost[1]}" for hunk in merged.hunks if hunk.lost]
    for path, text in changes(theirs, result).items():
        diff = difflib.unified_diff(theirs.get(path, "").splitlines(), (text or "").splitlines(), lineterm="", n=1)
        lines += [f"@ {path}", *(line.partition(" -- ")[0] for line in list(diff)[3:])]
    example.check(lines)
