"""The one answer to whether a tree has a fault that a patch's `needed_while` names."""

import re
from dataclasses import replace

from patchkit.faults.model import Fault
from patchkit.faults.registry import all_faults
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import Layout, find_layout
from patchkit.ggml.rocm import GENERATIONS
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.languages import is_gpu_source

ANY_FAULT = "fault"
"""The key whose values are `KIND` or `KIND/SYMBOL`."""
_OLDER_RELEASES = ("6.2", "6.1")  # the one whose fp8 types differ, and the oldest that llama.cpp supports


def scanned_kinds() -> list[str]:
    return sorted({fault.kind for fault in all_faults() if fault.find})


def has_fault(tree: Tree, key: str, name: str, setting: Setting) -> bool | None:
    """None where it cannot be decided. It is never False while the scan reports the fault."""
    if key == "absent":
        path, _, word = name.rpartition("/")
        entry = tree.get(path)
        return word.encode() not in entry.data if entry else None
    layout = find_layout(tree)
    if layout is None or not tree.get(layout.shim(tree)):
        return None
    if key == ANY_FAULT:
        return _is_ever_reported(tree, layout, name, setting)
    for fault in all_faults():
        if fault.condition and fault.condition.key == key:
            return _holds(fault, tree, layout, name, setting)
    raise AssertionError("keys are checked where they are read")


def _holds(fault: Fault, tree: Tree, layout: Layout, name: str, setting: Setting) -> bool | None:
    condition = fault.condition
    assert condition
    # One source can show that a fault is there. Only all of them can show that it is gone.
    witness = _source_with(tree, layout, name)
    if witness and condition.holds(HipView(tree, layout, setting, only=[witness]), name) == Liveness.LIVE:
        return True
    view = HipView(tree, layout, setting)
    liveness = max(condition.holds(part, name) for part in view.parts if part.is_ggml or not fault.is_of_ggml)
    if liveness == Liveness.MAYBE:
        return None
    return liveness == Liveness.LIVE


def _source_with(tree: Tree, layout: Layout, name: str) -> str | None:
    for path in filter(is_gpu_source, layout.cuda_files(tree)):
        entry = tree.get(path)
        if entry and name.encode() in entry.data:
            return path
    return None


def _is_ever_reported(tree: Tree, layout: Layout, name: str, setting: Setting) -> bool:
    """A series serves every ROCm and every card, so a cure is not dropped for the sake of the one in use."""
    kind, _, symbol = name.partition("/")
    faults = [fault for fault in all_faults() if fault.kind == kind]
    if re.fullmatch(r"gfx\w+", symbol):
        setting = replace(setting, gpu_targets=(symbol,))
    for rocm in dict.fromkeys([setting.rocm, *reversed(GENERATIONS), *_OLDER_RELEASES]):
        view = HipView(tree, layout, replace(setting, rocm=rocm))
        if any(_reports(fault, part, symbol) for fault in faults for part in view.parts):
            return True
    return False


def _reports(fault: Fault, view: HipView, symbol: str) -> bool:
    if fault.find is None or (fault.is_of_ggml and not view.is_ggml):
        return False
    return any(symbol in ("", problem.finding.symbol) for problem in fault.find(view))
