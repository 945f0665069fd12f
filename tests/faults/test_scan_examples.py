"""Whole scans of a small tree, with every finding and every cure on offer. The examples are in examples/.

The input is added to the toy fork. It is extra.cu, which includes common.cuh, until `@ PATH` begins another file or
`+ PATH` adds to one. Paths count from ggml-cuda/. A first line such as `rocm=6.4 targets=gfx906` says what is built,
and ROCm is 7.2 otherwise. What follows `compiler:` is taken as the compiler's output, in place of a scan.
"""

import difflib
import posixpath
import re
from collections import defaultdict
from pathlib import Path

from examples import each_example
from scanning import CUDA, INCLUDE

from patchkit.commands.demo import TOY
from patchkit.faults.compiled import classify
from patchkit.faults.detection import detect
from patchkit.faults.messages import errors_in
from patchkit.faults.presence import has_fault
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import find_layout
from patchkit.ggml.rocm import Rocm
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Entry, Folder, Overlay
from patchkit.syntax.splice import spliced


def in_tree(path):
    return posixpath.normpath(f"{CUDA}/{path}")


def tree_with(text):
    tree = Overlay(Folder(TOY), {in_tree("ggml-cuda.cu"): None})
    for mark, path, content in re.findall(r"(?ms)^([@+]) (\S+)\n(.*?)(?=^[@+] |\Z)", f"@ extra.cu\n{INCLUDE}{text}"):
        before = tree.get(in_tree(path)).text if mark == "+" else ""
        tree.changes[in_tree(path)] = Entry((before + content).encode())
    return tree


def view_of(tree, flags):
    rocm, targets = flags.pop("rocm", "7.2"), flags.pop("targets", "")
    is_range = rocm.startswith(">")
    setting = Setting(
        rocm=None if is_range or rocm == "unknown" else rocm,
        gpu_targets=tuple(re.findall(r"\w+", targets)),
        cmake=flags,
    )
    return HipView(tree, find_layout(tree), setting, Rocm.of_range(rocm) if is_range else None)


def cure_lines(view, cure):
    yield f"  cure {cure.name}{' (for review)' if cure.review else ''}"
    for key, names in cure.needed_while.items():
        yield f"    needed while {key}: {[has_fault(view.tree, key, name, view.setting) for name in names]}"
    for edit in cure.edits:
        place = " ".join(filter(None, [posixpath.basename(edit.file), edit.within]))
        yield f"    {place}: {edit.action} {edit.count} of `{edit.match}`: {edit.text}".replace("\n", "\n      ")
    for path in dict.fromkeys(rewrite.file for rewrite in cure.rewrites):
        before = view.tree.get(path).text
        after = spliced(before, [splice for file, splice in cure.rewrites if file == path])
        for line in list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0))[2:]:
            yield "    " + re.sub(r"^@@ -(\d+).*", rf"{posixpath.basename(path)}:\1", line)


@each_example(Path(__file__).parent / "examples")
def test_example(example):
    first, _, rest = example.given.partition("\n")
    flags = dict(word.split("=", 1) for word in first.split()) if re.match(r"\w+=", first) else {}
    text, _, output = (rest if flags else example.given).partition("compiler:\n")
    view = view_of(tree_with(text), flags)
    found = [classify(error, view) for error in errors_in(output, in_tree)] if output else detect(view)
    causes = defaultdict(list)
    for fault, problem in found:
        causes[fault, problem.key].append(problem)
    lines = []
    for (fault, _), problems in causes.items():
        for problem in problems:
            one = problem.finding
            lines += [f"{one.file}:{one.line}: {one.severity}: {one.message} [{one.kind} {problem.proof.name}]"]
            lines += [f"  {one.cure}"] if one.cure else []
        if fault.cure and (problems[0].is_error or fault.cures_warnings):
            lines += [line for cure in fault.cure(view, problems) for line in cure_lines(view, cure)]
    example.check([line.replace(f"{CUDA}/", "") for line in lines] or ["nothing"])
