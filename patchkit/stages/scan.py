"""Scans a tree for what will break under HIP."""

from collections.abc import Sequence
from dataclasses import replace

from patchkit.errors import BuildError, UsageError
from patchkit.events import Recorder
from patchkit.faults.detection import detect
from patchkit.faults.model import Problem
from patchkit.faults.report import by_cause, report_problems
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import Layout, find_layout
from patchkit.ggml.rocm import Rocm
from patchkit.ggml.setting import Setting
from patchkit.recipe.model import Waiver
from patchkit.results import Finding
from patchkit.scan.baseline import is_new, naming_newer_rocm, only_builds_on_rocm_7
from patchkit.scan.waivers import after_waivers, as_note, waives
from patchkit.support.trees import Tree
from patchkit.support.wording import counted
from patchkit.toolchain.discover import expected_toolchain
from patchkit.toolchain.model import Toolchain

HOW_TO_WAIVE = "A recipe can waive a finding under `scan`, with a reason."


def require_layout(tree: Tree) -> Layout:
    layout = find_layout(tree)
    if layout is None:
        raise UsageError("this is no ggml tree: it has no ggml-cuda/common.cuh", "Give the folder that holds the fork.")
    return layout


def toolchain_for(setting: Setting, wanted_rocm: str) -> Toolchain | None:
    """The one that `apply` would use, if it is installed."""
    return expected_toolchain(setting.rocm or wanted_rocm, setting.gpu_targets)


def view_for(tree: Tree, layout: Layout, setting: Setting, toolchain: Toolchain | None) -> HipView:
    if toolchain is None:
        return HipView(tree, layout, setting)
    rocm = Rocm(toolchain.rocm, toolchain.rocm_file("include"))
    return HipView(tree, layout, replace(setting, rocm=toolchain.rocm), rocm)


def announce(setting: Setting, toolchain: Toolchain | None, recorder: Recorder) -> None:
    if toolchain:
        recorder.info(f"judged for {toolchain}")
    elif setting.rocm:
        recorder.info(f"judged for ROCm {setting.rocm}, which is not installed")
    else:
        recorder.info("no ROCm is installed, so what depends on its version is a warning; --rocm settles it")


def report(problems: list[Problem], waivers: Sequence[Waiver], recorder: Recorder) -> list[Problem]:
    """Returns the errors."""
    waived = [after_waivers(problem, waivers) for problem in problems]
    report_problems(waived, recorder)
    for waiver in waivers:
        if not any(waives(waiver, problem.finding) for problem in problems):
            recorder.notice(f"the waiver '{waiver.reason}' matches no finding")
    errors = [problem for problem in waived if problem.is_error]
    if len(by_cause(errors)) < len(errors):
        recorder.info(f"{counted(len(errors), 'error')} of {counted(len(by_cause(errors)), 'cause')}")
    return errors


def findings_of(tree: Tree, setting: Setting, waivers: Sequence[Waiver], wanted_rocm: str = "") -> list[Finding]:
    """Nothing is recorded. Empty for a tree without ggml-cuda."""
    layout = find_layout(tree)
    if layout is None:
        return []
    view = view_for(tree, layout, setting, toolchain_for(setting, wanted_rocm))
    return [after_waivers(problem, waivers).finding for problem in naming_newer_rocm(view, detect(view))]


def scan_tree(
    tree: Tree,
    setting: Setting,
    waivers: Sequence[Waiver],
    recorder: Recorder,
    *,
    wanted_rocm: str = "",
    since: Tree | None = None,
) -> int:
    """Returns the number of errors. What the tree `since` had already is only noted."""
    with recorder.stage("scan"):
        layout = find_layout(tree)
        if layout is None:
            recorder.notice("this tree has no ggml-cuda folder, so there is nothing to scan")
            return 0
        toolchain = toolchain_for(setting, wanted_rocm)
        announce(setting, toolchain, recorder)
        view = view_for(tree, layout, setting, toolchain)
        problems = naming_newer_rocm(view, detect(view))
        if since and problems:
            earlier = findings_of(since, setting, (), wanted_rocm)
            problems = [_against(problem, earlier) for problem in problems]
        errors = report(problems, waivers, recorder)
        if not errors:
            recorder.info("the scan found no error; it reads text, and the compiler may find more")
        return len(errors)


def _against(problem: Problem, earlier: list[Finding]) -> Problem:
    problem = replace(problem, finding=replace(problem.finding, is_new=is_new(problem.finding, earlier)))
    if problem.finding.is_new:
        return problem
    return as_note(problem, "not new")


def fail_on(errors: int, hint: str) -> None:
    if errors:
        raise BuildError(f"the scan found {counted(errors, 'error')} that will break the HIP build", hint)


def scan_stage(
    tree: Tree, setting: Setting, waivers: Sequence[Waiver], recorder: Recorder, fix_command: str, wanted_rocm: str = ""
) -> None:
    errors = scan_tree(tree, setting, waivers, recorder, wanted_rocm=wanted_rocm)
    fail_on(errors, f"`{fix_command}` writes the cures that are safe. {HOW_TO_WAIVE}")


def needs_rocm_7(tree: Tree, setting: Setting) -> bool:
    layout = find_layout(tree)
    return layout is not None and only_builds_on_rocm_7(HipView(tree, layout, setting))
