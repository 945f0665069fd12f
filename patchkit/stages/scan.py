"""Scans a tree for what will break under HIP, and cures what it can."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from patchkit.errors import BuildError, ToolchainError, UsageError
from patchkit.events import Recorder
from patchkit.faults.hip_names import COMMON_NAMES, HasName, declared_in
from patchkit.faults.problem import ERROR, Problem
from patchkit.faults.scanner import after_waivers, find_problems, waives
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import Layout, find_layout
from patchkit.ggml.setting import Setting
from patchkit.recipe.model import Waiver
from patchkit.support.trees import Tree
from patchkit.toolchain.discover import candidates, unfitness

_WAIVE = "A recipe can waive a finding under `scan`, with a reason."


def report_problems(problems: list[Problem], waivers: Sequence[Waiver], recorder: Recorder) -> int:
    """Returns the number of errors."""
    findings = [after_waivers(problem.finding, waivers) for problem in problems]
    for finding in findings:
        recorder.add(finding)
    for waiver in waivers:
        if not any(waives(waiver, problem.finding) for problem in problems):
            recorder.notice(f"the waiver '{waiver.reason}' matches no finding")
    errors = sum(finding.severity == ERROR for finding in findings)
    if not errors:
        recorder.info("nothing found that breaks the HIP build")
    return errors


def fail_on(errors: int, hint: str) -> None:
    if errors:
        raise BuildError(f"the scan found {errors} error{'s' * (errors > 1)} that will break the HIP build", hint)


def scan_tree(tree: Tree, setting: Setting, waivers: Sequence[Waiver], recorder: Recorder) -> int:
    """Returns the number of errors."""
    with recorder.stage("scan"):
        if layout := find_layout(tree):
            return report_problems(find_problems(HipView(tree, layout, setting)), waivers, recorder)
        recorder.notice("this tree has no ggml-cuda folder, so there is nothing to scan")
        return 0


def scan_stage(tree: Tree, setting: Setting, waivers: Sequence[Waiver], recorder: Recorder, fix_command: str) -> None:
    fail_on(scan_tree(tree, setting, waivers, recorder), f"`{fix_command}` writes the cures that are safe. {_WAIVE}")


def _installed_names(rocm: str | None, recorder: Recorder) -> HasName:
    try:
        fit = [found for found in candidates() if not unfitness(found, rocm or "")]
    except ToolchainError:
        fit = []
    if fit:
        return declared_in(fit[0].on_host(f"{fit[0].prefix}/include"))
    recorder.notice("with no ROCm headers to ask, only HIP's most common names are aliased")
    return COMMON_NAMES.__contains__


def cure(tree: Tree, setting: Setting, waivers: Sequence[Waiver], recorder: Recorder) -> tuple[dict[str, str], int]:
    """The patches that cure what can be cured, and the number of errors that remain."""
    from patchkit.faults.fix import Fixer

    with recorder.stage("scan"):
        fixer = Fixer(HipView(tree, require_layout(tree), setting), _installed_names(setting.rocm, recorder), waivers)
        remaining = [_without_cure(problem) for problem in fixer.fix()]
        if fixer.patches:
            recorder.info(f"cured: {', '.join(Path(name).stem for name in fixer.patches)}. With those patches:")
        return fixer.patches, report_problems(remaining, waivers, recorder)


def _without_cure(problem: Problem) -> Problem:
    finding = problem.finding
    said = f"No cure is safe to write unaided. {finding.cure}" if finding.severity == ERROR else finding.cure
    return replace(problem, finding=replace(finding, cure=said))


def fail_on_uncured(errors: int) -> None:
    fail_on(errors, f"Edit the work tree and save the edit with `patchkit refresh`, or write a patch. {_WAIVE}")


def require_layout(tree: Tree) -> Layout:
    if layout := find_layout(tree):
        return layout
    raise UsageError("this is no ggml tree: it has no ggml-cuda/common.cuh", "Give the folder that holds the fork.")
