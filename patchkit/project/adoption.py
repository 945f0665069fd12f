"""Cuts afresh the diffs that GNU patch applies only with fuzz."""

from dataclasses import replace

from patchkit.ggml.setting import Setting
from patchkit.patching.judge import judge
from patchkit.patching.model import Patch
from patchkit.patching.plan import make_plan
from patchkit.patching.series import parse_steps
from patchkit.project.files import Project
from patchkit.project.verdict import report_plan
from patchkit.results import HunkResult, PatchResult, State
from patchkit.support.trees import Overlay, Tree


def adopt(series: list[Patch], tree: Tree, setting: Setting, project: Project, next_step: str) -> Tree:
    """Returns the patched tree. Diffs that apply only with fuzz are cut afresh; `next_step` is for the stale."""
    work = Overlay(tree)
    adopted = []
    fuzzy: dict[str, list[HunkResult]] = {}
    for patch in series:
        text, to_review = _apply_loosely(patch, work, setting)
        if to_review:
            project.rewrite(patch, text)
            fuzzy[patch.name] = to_review
            patch = replace(patch, steps=parse_steps(text, str(patch.path)))
        adopted.append(patch)

    plan = make_plan(adopted, tree, setting)
    results = []
    for result in plan.results:
        if result.name in fuzzy and not result.state.failed:
            result = PatchResult(result.name, State.MERGED, tuple(fuzzy[result.name]), "cut afresh; review it")
        results.append(result)
    report_plan(replace(plan, results=results), project.recorder, False, next_step)
    return plan.tree


def _apply_loosely(patch: Patch, work: Overlay, setting: Setting) -> tuple[str, list[HunkResult]]:
    """Applies it to `work`. Returns its text with the fuzzy steps cut afresh, and the hunks that needed fuzz."""
    texts = []
    to_review: list[HunkResult] = []
    for step in patch.steps:
        verdict = judge(step, work, work.base, setting)
        if not verdict.state.failed:
            texts.append(step.source)
            work.changes |= verdict.changes
        elif loose := step.apply_with_fuzz(work):
            texts.append(step.as_diff(work, loose.changes))
            to_review += loose.hunks
            work.changes |= loose.changes
        else:
            texts.append(step.source)
    return "".join(texts), to_review
