"""Writes patches for what will break under HIP, with the compiler in the loop where a toolchain is at hand."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.build.resources import cores
from patchkit.errors import BuildError, ToolchainError
from patchkit.events import Recorder
from patchkit.faults.model import Problem, Verdict
from patchkit.ggml.setting import Setting
from patchkit.recipe.waiver import Waiver
from patchkit.scan.baseline import naming_newer_rocm
from patchkit.scan.compiler import TreeCompiler
from patchkit.scan.fixer import Fixer, Outcome
from patchkit.scan.treatments import as_patches
from patchkit.stages.scan import HOW_TO_WAIVE, announce, report, require_layout, toolchain_for, view_for
from patchkit.support.trees import Tree
from patchkit.support.wording import counted, listed


@dataclass(frozen=True)
class Fixed:
    patches: dict[str, str]
    """Texts by file name, in order, without a leading number."""
    errors: int
    """How many remain."""
    is_confirmed: bool
    """Whether the compiler has met one of them."""


def fix_stage(
    tree: Tree,
    setting: Setting,
    waivers: Sequence[Waiver],
    recorder: Recorder,
    *,
    wanted_rocm: str = "",
    use_compiler: bool = True,
    jobs: int | None = None,
) -> Fixed:
    """Reports what remains. It runs none of the tree's code: the compiler's flags come from reading CMake files."""
    with recorder.stage("scan"), tempfile.TemporaryDirectory(prefix="patchkit-fix-") as scratch:
        toolchain = toolchain_for(setting, wanted_rocm)
        view = view_for(tree, require_layout(tree), setting, toolchain, wanted_rocm)
        announce(view, toolchain, recorder)
        compiler = None
        if toolchain and use_compiler:
            try:
                compiler = TreeCompiler(
                    toolchain, setting.gpu_targets, Path(scratch).resolve(), jobs or cores(), recorder
                )
            except ToolchainError as error:
                recorder.warning(f"{toolchain} cannot check the cures: {error.message}")
        outcome = Fixer(view, waivers, compiler).fix()
        patches = as_patches(outcome.treatments)
        _report_cures(outcome, list(patches), recorder)
        remaining = naming_newer_rocm(outcome.view, outcome.remaining)
        errors = report([_by_hand(problem) for problem in remaining], waivers, recorder)
        if compiler is None:
            found = f"found {counted(len(errors), 'error')}" if errors else "found no error"
            recorder.info(f"the scan {found}. No compiler has checked the cures, and a compiler may find more errors")
        elif not errors and not any(problem.error for problem in remaining):
            targets = ", ".join(compiler.targets)
            files = "every HIP file"
            if not all(part.backend.is_complete for part in outcome.view.parts):
                files = "the HIP files that the scan could find"
            recorder.info(f"the compiler accepts {files} for {targets}; code generation and the link are untried")
        is_confirmed = any(problem.error or problem.verdict == Verdict.CONFIRMED for problem in errors)
        return Fixed(patches, len(errors), is_confirmed)


def _report_cures(outcome: Outcome, file_names: list[str], recorder: Recorder) -> None:
    if outcome.refused:
        recorder.notice(f"the compiler refused these cures, so they are left out: {listed(outcome.refused)}")
    for treatment in outcome.treatments:
        if treatment.cure.review:
            recorder.warning(f"review {treatment.file_name}: {treatment.cure.review}")
    if outcome.treatments:
        names = ", ".join(Path(name).stem for name in file_names)
        recorder.info(f"cured: {names}. With those patches:")


def _by_hand(problem: Problem) -> Problem:
    if not problem.is_error:
        return problem
    cure = f"patchkit has no safe cure for these. {problem.finding.cure}".strip()
    return replace(problem, finding=replace(problem.finding, cure=cure))


def fail_on_uncured(errors: int, command: Callable[[str, str], str] | None = None) -> None:
    """`command` gives a command line for the recipe, if there is one."""
    if not errors:
        return
    hint = "Apply the cures with `patchkit patch`, and edit the places above."
    if command:
        hint = (
            f"`{command('apply', '--until patch')}` gives the patched tree. Edit the places above in it, and save "
            f"the edit with `{command('refresh', '--new NAME')}`. {HOW_TO_WAIVE}"
        )
    raise BuildError(f"{counted(errors, 'error')} that will break the HIP build could not be cured", hint)
