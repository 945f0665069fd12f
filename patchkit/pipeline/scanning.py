"""The scan: as a stage of `apply`, and as a command of its own."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from patchkit.builder.commands import read_gpu_commands
from patchkit.builder.resources import cores
from patchkit.errors import BuildError, ToolchainError, UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.files import encode, shown
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import Layout, find_layout
from patchkit.ggml.setting import Setting
from patchkit.locks import folder_lock
from patchkit.patching import transaction
from patchkit.pipeline.jobs import flag_setting, settle_job
from patchkit.pipeline.options import Options, StrPath
from patchkit.pipeline.project import Project, numbered
from patchkit.pipeline.session import Session
from patchkit.recipe.model import Waiver
from patchkit.results import Report
from patchkit.scan.hip_names import COMMON_NAMES, HasName, declared_in
from patchkit.scan.problem import ERROR, Problem
from patchkit.scan.scanner import after_waivers, find_problems, waives
from patchkit.toolchain.discover import candidates, private_toolchains, unfitness
from patchkit.toolchain.model import Toolchain, require_supported_machine
from patchkit.trees import Entry, Folder, Tree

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


def _fail_on(errors: int, hint: str) -> None:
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
    _fail_on(scan_tree(tree, setting, waivers, recorder), f"`{fix_command}` writes the cures that are safe. {_WAIVE}")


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
    from patchkit.scan.fix import Fixer

    with recorder.stage("scan"):
        fixer = Fixer(HipView(tree, _layout(tree), setting), _installed_names(setting.rocm, recorder), waivers)
        remaining = [_without_cure(problem) for problem in fixer.fix()]
        if fixer.patches:
            recorder.info(f"cured: {', '.join(Path(name).stem for name in fixer.patches)}. With those patches:")
        return fixer.patches, report_problems(remaining, waivers, recorder)


def _without_cure(problem: Problem) -> Problem:
    finding = problem.finding
    said = f"No cure is safe to write unaided. {finding.cure}" if finding.severity == ERROR else finding.cure
    return replace(problem, finding=replace(finding, cure=said))


def fail_on_uncured(errors: int) -> None:
    _fail_on(errors, f"Edit the work tree and save the edit with `patchkit refresh`, or write a patch. {_WAIVE}")


def _layout(tree: Tree) -> Layout:
    if layout := find_layout(tree):
        return layout
    raise UsageError("this is no ggml tree: it has no ggml-cuda/common.cuh", "Give the folder that holds the fork.")


def scan_hip(
    tree_or_recipe: StrPath,
    options: Options | None = None,
    *,
    fix: bool = False,
    output: StrPath | None = None,
    compile_commands: StrPath | None = None,
    listener: Listener | None = None,
) -> Report:
    """What will break under HIP. With `fix`, patches go into `output` or the recipe, and what remains is reported."""
    with recording(listener) as recorder:
        options, is_tree = options or Options(), os.path.isdir(tree_or_recipe)
        if (output and not fix) or (fix and is_tree and not output):
            raise UsageError("--fix needs -o DIR for a tree, and -o needs --fix", "Write: --fix -o DIR")
        if compile_commands and (fix or not is_tree):
            raise UsageError(
                "--compile-commands goes with a tree, and without --fix", "For a recipe: apply --until preflight"
            )
        tree: Tree
        if is_tree:
            session, root = None, Path(tree_or_recipe).resolve()
            tree, setting, recorder.report.tree = Folder(root), flag_setting(options), str(root)
        else:
            session = Session(tree_or_recipe, options, recorder)
            is_job = bool(options.only)
            setting = settle_job(session.recipe, options if is_job else replace(options, variant="hipblas")).setting
            session.prepare()
            with recorder.stage("patch"):
                tree = session.plan(setting).tree
        _layout(tree)
        waivers = session.recipe.waivers if session else ()
        if fix:
            patches, errors = cure(tree, setting, waivers, recorder)
            if patches and output:
                _write_folder(Path(output), patches, recorder)
            elif patches and session:
                project = Project(session.recipe, recorder)
                project.add(patches)
                project.commit()
            fail_on_uncured(errors)
            return recorder.report
        errors = scan_tree(tree, setting, waivers, recorder)
        if compile_commands:
            _preflight(Path(compile_commands), root, options.jobs or cores(), recorder)
        again = (
            session.command("scan", "--fix")
            if session
            else f"patchkit scan {shlex.quote(str(tree_or_recipe))} --fix -o DIR"
        )
        _fail_on(errors, f"`{again}` writes the cures that are safe.")
        return recorder.report


def _write_folder(folder: Path, patches: dict[str, str], recorder: Recorder) -> None:
    """A cure that an earlier run wrote there is not written twice."""
    folder.mkdir(parents=True, exist_ok=True)
    with folder_lock(folder, recorder):
        transaction.recover(folder)
        existing = Folder(folder)
        present = {entry.data for name in existing.paths() if (entry := existing.get(name))}
        new = {name: encode(text) for name, text in patches.items() if encode(text) not in present}
        files = dict(zip(numbered(list(new), existing.paths()), new.values(), strict=True))
        written = [folder / name for name in files]
        if files and (series := existing.get("series")):
            files["series"] = b"\n".join([*series.data.splitlines(), *map(encode, files), b""])
        transaction.commit(folder, {name: Entry(data) for name, data in files.items()})
    recorder.report.written += map(str, written)
    for path in written:
        recorder.info(f"wrote {shown(path)}")


def _preflight(database: Path, root: Path, jobs: int, recorder: Recorder) -> None:
    from patchkit.builder.frontend import front_end_flags
    from patchkit.builder.preflight import Preflight

    require_supported_machine()
    commands = [command for command in read_gpu_commands(database) if command.is_hip]
    if not commands:
        raise UsageError(f"{database} compiles nothing as HIP", "Configure that build with the HIP back end on.")
    compiler = front_end_flags(commands[0])[0]
    homes = [home for home in private_toolchains() if os.path.lexists(home.on_host(compiler))]
    if Toolchain().which(compiler):
        homes = [Toolchain()]
    if not homes:
        raise ToolchainError(
            f"{compiler}, the compiler in {database}, does not exist", "Scan where that build is made."
        )
    with recorder.stage("preflight"):
        Preflight(homes[0], root, recorder).run(commands, (), jobs)
