"""Scans a bump's new tree, tells its new faults from the old pin's, and with --fix cures them."""

from dataclasses import replace

from patchkit.events import Recorder
from patchkit.ggml.layout import find_layout
from patchkit.patching.plan import make_plan
from patchkit.results import Finding, Severity
from patchkit.stages.bump.pins import Pins
from patchkit.stages.bump.report import Reporter
from patchkit.stages.scan import cure, scan_tree
from patchkit.support.trees import Tree
from patchkit.support.wording import counted


def scan_new_tree(pins: Pins, tree: Tree, reporter: Reporter, has_conflicts: bool) -> dict[str, str]:
    """Findings never fail a bump. Returns the cures to add, by file name."""
    session, recorder = pins.session, pins.session.recorder
    build = session.recipe.build
    if (build and build.variant != "hipblas") or not find_layout(tree):
        return {}
    cures: dict[str, str] = {}
    with recorder.stage("scan"):
        if pins.state.fix and not has_conflicts:
            quiet = Recorder()
            cures, _ = cure(tree, pins.setting, session.recipe.waivers, quiet)
            findings = quiet.report.findings
        else:
            findings = _findings(pins, tree)
        findings = _told_apart(pins, findings)
        for finding in findings:
            reporter.finding(finding)
        errors = [finding for finding in findings if finding.severity == Severity.ERROR]
        if not errors:
            recorder.info("nothing found that breaks the HIP build")
    if errors:
        new = sum(bool(finding.is_new) for finding in errors)
        problem = f"{counted(len(errors), 'fault')} will break the HIP build, {new} of them new"
        recorder.warning(f"{problem}. {_next_step(pins, has_conflicts)}")
    return cures


def _findings(pins: Pins, tree: Tree) -> list[Finding]:
    quiet = Recorder()
    scan_tree(tree, pins.setting, pins.session.recipe.waivers, quiet)
    return quiet.report.findings


def _told_apart(pins: Pins, findings: list[Finding]) -> list[Finding]:
    """The old pin is scanned only if there is something to compare."""
    if not findings or pins.old.manifest == pins.new.manifest:
        return [replace(finding, is_new=False) for finding in findings]
    old = _findings(pins, make_plan(pins.session.patches, pins.old, pins.setting).tree)
    known = {(finding.kind, finding.symbol, finding.file) for finding in old}
    return [replace(finding, is_new=(finding.kind, finding.symbol, finding.file) not in known) for finding in findings]


def _next_step(pins: Pins, has_conflicts: bool) -> str:
    if has_conflicts:
        return "Some may be the conflicting patches' to cure."
    if pins.state.fix:
        return "No cure for them is safe to write unaided."
    return f"Try `{pins.session.command('scan', '--fix')}`."
