"""Scans a bump's new tree, tells its new faults from the old pin's, and with --fix cures them."""

from dataclasses import replace

from patchkit.events import OnlyProgress, Recorder
from patchkit.ggml.layout import find_layout
from patchkit.patching.plan import make_plan
from patchkit.results import Finding, Severity
from patchkit.scan.baseline import Baseline
from patchkit.stages.bump.pins import Pins
from patchkit.stages.bump.report import Reporter
from patchkit.stages.scan import findings_of
from patchkit.support.trees import Tree
from patchkit.support.wording import counted


def scan_new_tree(pins: Pins, tree: Tree, reporter: Reporter, has_conflicts: bool) -> dict[str, str]:
    """Findings never fail a bump. Returns the cures to add, by file name."""
    recipe, recorder = pins.session.recipe, pins.session.recorder
    if not _is_scanned(pins, tree):
        return {}
    cures: dict[str, str] = {}
    with recorder.stage("scan"):
        findings = findings_of(tree, pins.setting, recipe.waivers, _wanted_rocm(pins))
        if pins.state.fix and not has_conflicts and _errors(findings):
            cures, findings = _cure(pins, tree)
        findings = _told_apart(pins, tree, findings)
        reporter.findings(findings)
        errors = _errors(findings)
        if not errors:
            recorder.info("the scan found no error")
    if errors:
        new = sum(bool(finding.is_new) for finding in errors)
        problem = f"{counted(len(errors), 'error')} will break the HIP build ({new} new)"
        recorder.warning(f"{problem}. {_next_step(pins, has_conflicts)}")
    return cures


def new_errors(pins: Pins, tree: Tree) -> tuple[dict[str, str], list[Finding]]:
    """Nothing is reported. With --fix, the cures too, and only the errors that they leave."""
    recipe = pins.session.recipe
    if not _is_scanned(pins, tree):
        return {}, []
    cures: dict[str, str] = {}
    findings = findings_of(tree, pins.setting, recipe.waivers, _wanted_rocm(pins))
    if pins.state.fix and _errors(findings):
        cures, findings = _cure(pins, tree)
    return cures, [error for error in _told_apart(pins, tree, _errors(findings)) if error.is_new]


def _is_scanned(pins: Pins, tree: Tree) -> bool:
    build = pins.session.recipe.build
    return (build is None or build.variant == "hipblas") and find_layout(tree) is not None


def _cure(pins: Pins, tree: Tree) -> tuple[dict[str, str], list[Finding]]:
    """The cures, and the findings that remain, which are not reported until they are told apart."""
    from patchkit.stages.fix import fix_stage

    session = pins.session
    inner = Recorder(OnlyProgress(session.recorder.listener))
    fixed = fix_stage(tree, pins.setting, session.recipe.waivers, inner, wanted_rocm=_wanted_rocm(pins))
    for notice in inner.report.notices:
        session.recorder.notice(notice)
    for warning in inner.report.warnings:
        session.recorder.warning(warning)
    return fixed.patches, inner.report.findings


def _told_apart(pins: Pins, tree: Tree, findings: list[Finding]) -> list[Finding]:
    """The old pin is scanned only if there is something to compare."""
    earlier, old_tree = findings, tree
    if findings and (pins.state.picked or pins.old.manifest != pins.new.manifest):
        old_tree = make_plan(pins.session.patches, pins.old, pins.setting).tree
        earlier = findings_of(old_tree, pins.setting, pins.session.recipe.waivers, _wanted_rocm(pins))
    baseline = Baseline(earlier, old_tree, tree)
    return [replace(finding, is_new=baseline.is_new(finding)) for finding in findings]


def _errors(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == Severity.ERROR]


def _wanted_rocm(pins: Pins) -> str:
    build = pins.session.recipe.build
    return build.rocm if build else ""


def _next_step(pins: Pins, has_conflicts: bool) -> str:
    if has_conflicts:
        return "The tree was scanned without the patches that conflict, so resolving those may remove some."
    if pins.state.fix:
        return "patchkit cannot cure them safely; each finding says what to change."
    return f"Try `{pins.session.command('scan', '--fix')}`."
