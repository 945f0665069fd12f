"""Scans a tree for what will break under HIP."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from patchkit.errors import BuildError, UsageError
from patchkit.events import Recorder
from patchkit.faults.detection import detect
from patchkit.faults.model import Problem, is_suspect
from patchkit.faults.report import by_cause, report_problems
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import Layout, find_layout
from patchkit.ggml.rocm import Rocm
from patchkit.ggml.setting import Setting
from patchkit.recipe.waiver import Waiver
from patchkit.results import Finding
from patchkit.scan.baseline import Baseline, naming_newer_rocm, only_builds_on_rocm_7
from patchkit.scan.waivers import after_waivers, as_note, waives
from patchkit.support.trees import Tree
from patchkit.support.wording import counted
from patchkit.toolchain.discover import expected_toolchain
from patchkit.toolchain.model import Toolchain

HOW_TO_WAIVE = "A recipe can waive a finding under `scan`, with a reason."
_NO_ERROR = "the scan found no error; it reads text, and the compiler may find more"


def require_layout(tree: Tree) -> Layout:
    layout = find_layout(tree)
    if layout is None:
        raise UsageError(
            "this is not a ggml tree: it has no ggml-cuda/common.cuh", "Give the folder that holds the fork."
        )
    return layout


def toolchain_for(setting: Setting, wanted_rocm: str) -> Toolchain | None:
    """The one that `apply` would use, if it is installed."""
    return expected_toolchain(setting.rocm or wanted_rocm, setting.gpu_targets)


def view_for(tree: Tree, layout: Layout, setting: Setting, toolchain: Toolchain | None, wanted: str = "") -> HipView:
    """`wanted` is the recipe's range, which decides where no ROCm is installed or named."""
    rocm = Rocm(setting.rocm)
    if toolchain:
        rocm = Rocm(toolchain.rocm, toolchain.rocm_file("include"))
    elif wanted and not setting.rocm:
        rocm = Rocm.of_range(wanted)
    return HipView(tree, layout, replace(setting, rocm=rocm.version), rocm)


def announce(view: HipView, toolchain: Toolchain | None, recorder: Recorder) -> None:
    if toolchain:
        recorder.info(f"judged for {toolchain}")
    elif view.rocm.oldest:
        recorder.info(f"judged for ROCm {view.rocm.oldest} to {view.rocm.version}, none of which is installed")
    elif view.rocm.version:
        recorder.info(f"judged for ROCm {view.rocm.version}, which is not installed")
    else:
        recorder.info(
            "no ROCm is installed, so findings that depend on its version are only warnings; name a version with --rocm"
        )


def _waived(problems: list[Problem], waivers: Sequence[Waiver], recorder: Recorder) -> list[Problem]:
    for waiver in waivers:
        if not any(waives(waiver, problem.finding) for problem in problems):
            recorder.notice(f"the waiver '{waiver.reason}' matches no finding")
    return [after_waivers(problem, waivers) for problem in problems]


def report(problems: list[Problem], waivers: Sequence[Waiver], recorder: Recorder) -> list[Problem]:
    """Returns the errors."""
    waived = _waived(problems, waivers, recorder)
    report_problems(waived, recorder)
    errors = [problem for problem in waived if problem.is_error]
    if len(by_cause(errors)) < len(errors):
        recorder.info(f"{counted(len(errors), 'error')} of {counted(len(by_cause(errors)), 'cause')}")
    return errors


def findings_of(tree: Tree, setting: Setting, waivers: Sequence[Waiver], wanted_rocm: str = "") -> list[Finding]:
    """Nothing is recorded. Empty for a tree without ggml-cuda."""
    layout = find_layout(tree)
    if layout is None:
        return []
    view = view_for(tree, layout, setting, toolchain_for(setting, wanted_rocm), wanted_rocm)
    return [after_waivers(problem, waivers).finding for problem in naming_newer_rocm(view, detect(view))]


@dataclass
class Suspects:
    """Findings that are held back until the compiler has had its say."""

    view: HipView
    problems: list[Problem]
    hint: str

    def take(self) -> list[Problem]:
        """Each is reported once, by whoever takes it."""
        problems, self.problems = self.problems, []
        return problems


def _read(
    tree: Tree, setting: Setting, waivers: Sequence[Waiver], recorder: Recorder, wanted_rocm: str, since: Tree | None
) -> tuple[HipView, list[Problem]] | None:
    """What the tree `since` had already is only noted."""
    layout = find_layout(tree)
    if layout is None:
        recorder.notice("this tree has no ggml-cuda folder, so there is nothing to scan")
        return None
    toolchain = toolchain_for(setting, wanted_rocm)
    view = view_for(tree, layout, setting, toolchain, wanted_rocm)
    announce(view, toolchain, recorder)
    problems = naming_newer_rocm(view, detect(view))
    if since and problems:
        baseline = Baseline(findings_of(since, setting, (), wanted_rocm), since, tree)
        problems = [_against(problem, baseline) for problem in problems]
    return view, _waived(problems, waivers, recorder)


def scan_stage(
    tree: Tree,
    setting: Setting,
    waivers: Sequence[Waiver],
    recorder: Recorder,
    hint: str,
    *,
    wanted_rocm: str = "",
    since: Tree | None = None,
) -> None:
    """For a run that will not ask the compiler: the text has the last word."""
    with recorder.stage("scan"):
        found = _read(tree, setting, waivers, recorder, wanted_rocm, since)
        if found is None:
            return
        errors = report(found[1], (), recorder)
        if not errors:
            recorder.info(_NO_ERROR)
    fail_on(len(errors), hint)


def suspect_stage(
    tree: Tree, setting: Setting, waivers: Sequence[Waiver], recorder: Recorder, hint: str, wanted_rocm: str = ""
) -> Suspects | None:
    """For a run that will: what could stop the build is shown at once, and judged later."""
    with recorder.stage("scan"):
        found = _read(tree, setting, waivers, recorder, wanted_rocm, None)
        if found is None:
            return None
        view, problems = found
        report([problem for problem in problems if not is_suspect(problem)], (), recorder)
        suspects = list(filter(is_suspect, problems))
        for first, *others in by_cause(suspects):
            finding = first.finding
            more = f" (and {counted(len(others), 'more place')})" if others else ""
            recorder.info(f"suspect: {finding.file}:{finding.line}: {finding.message}{more}")
        recorder.info("the compiler will confirm or clear each suspect" if suspects else _NO_ERROR)
        return Suspects(view, suspects, hint)


def _against(problem: Problem, baseline: Baseline) -> Problem:
    problem = replace(problem, finding=replace(problem.finding, is_new=baseline.is_new(problem.finding)))
    if problem.finding.is_new:
        return problem
    return as_note(problem, "not new")


def fail_on(errors: int, hint: str) -> None:
    if errors:
        raise BuildError(f"the scan found {counted(errors, 'error')} that will break the HIP build", hint)


def fix_hint(fix_command: str) -> str:
    return f"`{fix_command}` writes the cures that are safe. {HOW_TO_WAIVE}"


def needs_rocm_7(tree: Tree, setting: Setting) -> bool:
    layout = find_layout(tree)
    return layout is not None and only_builds_on_rocm_7(HipView(tree, layout, setting))
