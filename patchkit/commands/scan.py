"""Scans a folder, or a recipe's patched tree."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.errors import ToolchainError, UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.ggml.setting import Setting
from patchkit.project.options import Options, StrPath, flag_setting
from patchkit.recipe.waiver import Waiver
from patchkit.results import Report
from patchkit.stages.scan import Suspects, fix_hint, require_layout, scan_stage, suspect_stage, toolchain_for
from patchkit.support import journal, process
from patchkit.support.files import encode, shown
from patchkit.support.gitline import git_line
from patchkit.support.locks import folder_lock
from patchkit.support.trees import Entry, Folder, Tree
from patchkit.toolchain.discover import private_toolchains
from patchkit.toolchain.model import Toolchain, require_supported_machine


@dataclass(frozen=True)
class _Request:
    options: Options
    fix: bool
    output: StrPath | None
    compile_commands: StrPath | None
    use_compiler: bool
    since: str | None
    waivers: StrPath | None


def scan_hip(
    tree_or_recipe: StrPath,
    options: Options | None = None,
    *,
    fix: bool = False,
    output: StrPath | None = None,
    compile_commands: StrPath | None = None,
    use_compiler: bool = True,
    since: str | None = None,
    waivers: StrPath | None = None,
    listener: Listener | None = None,
) -> Report:
    """What will break under HIP. With `fix`, patches go into `output` or the recipe, and what remains is reported."""
    with recording(listener) as recorder:
        request = _Request(options or Options(), fix, output, compile_commands, use_compiler, since, waivers)
        if not fix:
            _refuse({"-o": output, "--no-compiler": not use_compiler}, "needs --fix", "Write: --fix -o DIR")
        if os.path.isdir(tree_or_recipe):
            _scan_folder(tree_or_recipe, request, recorder)
        else:
            _scan_recipe(tree_or_recipe, request, recorder)
        return recorder.report


def _refuse(flags: Mapping[str, object], reason: str, hint: str) -> None:
    for flag, value in flags.items():
        if value:
            raise UsageError(f"{flag} {reason}", hint)


def _check_folder_flags(request: _Request) -> None:
    options = request.options
    for_recipes = {"--work-dir": options.work_dir, "--source": options.source, "--only": options.only}
    _refuse(for_recipes, "is for a recipe, and this is a folder", "Drop the flag.")
    if request.fix and not request.output:
        raise UsageError("--fix needs -o DIR for a tree", "Write: --fix -o DIR")
    if request.fix:
        _refuse(
            {"--since": request.since}, "does not go with --fix, which cures old errors too", "Drop one of the two."
        )
    if request.compile_commands:
        others = {"--fix": request.fix, "--ref": options.ref, "--since": request.since}
        _refuse(others, "does not go with --compile-commands", "Drop one of the two.")


def _scan_folder(given: StrPath, request: _Request, recorder: Recorder) -> None:
    _check_folder_flags(request)
    root, setting = Path(given).resolve(), flag_setting(request.options)
    recorder.report.tree = str(root)
    tree = _revision(root, request.options.ref, "--ref") or Folder(root)
    require_layout(tree)
    waivers = _read_waivers(request.waivers)
    if request.fix:
        _fix_folder(tree, setting, waivers, request, recorder)
        return
    hint = f"`patchkit scan {shlex.quote(str(given))} --fix -o DIR` writes the cures that are safe."
    if request.compile_commands:
        suspects = suspect_stage(tree, setting, waivers, recorder, hint)
        _preflight(Path(request.compile_commands), root, suspects, request.options.jobs, recorder)
    else:
        scan_stage(tree, setting, waivers, recorder, hint, since=_baseline(root, request.since, recorder))


def _baseline(root: Path, ref: str | None, recorder: Recorder) -> Tree | None:
    """pre-commit runs a hook in one way for a commit, for a range, and for --all-files on a clean checkout."""
    if ref == "HEAD" and os.environ.get("PRE_COMMIT"):
        ref = os.environ.get("PRE_COMMIT_FROM_REF") or ref
        if ref == "HEAD" and process.run(process.Command(git_line("-C", str(root), "diff", "--quiet", "HEAD"))).ok:
            recorder.notice("there are no staged changes, so the whole tree is scanned")
            return None
    return _revision(root, ref, "--since")


def _revision(root: Path, ref: str | None, flag: str) -> Tree | None:
    if ref is None:
        return None
    from patchkit.scan.revision import Revision

    return Revision(root, ref, flag)


def _read_waivers(path: StrPath | None) -> tuple[Waiver, ...]:
    if path is None:
        return ()
    from patchkit.recipe.load import read_waivers
    from patchkit.support import yamldoc

    return read_waivers(yamldoc.load(Path(path)))


def _fix_folder(
    tree: Tree, setting: Setting, waivers: tuple[Waiver, ...], request: _Request, recorder: Recorder
) -> None:
    from patchkit.stages.fix import fail_on_uncured, fix_stage

    assert request.output
    fixed = fix_stage(tree, setting, waivers, recorder, use_compiler=request.use_compiler, jobs=request.options.jobs)
    _write_folder(Path(request.output), fixed.patches, recorder)
    fail_on_uncured(fixed.errors)


def _scan_recipe(recipe: StrPath, request: _Request, recorder: Recorder) -> None:
    from patchkit.project.jobs import settle_job
    from patchkit.project.session import Session
    from patchkit.stages.fix import fail_on_uncured, fix_stage

    _refuse(
        {"--compile-commands": request.compile_commands},
        "is for a folder, and this is a recipe",
        "For a recipe: apply --until preflight",
    )
    _refuse(
        {"--since": request.since},
        "is for a folder, and this is a recipe",
        "For a recipe, `bump` tells new findings from old.",
    )
    _refuse(
        {"--waivers": request.waivers},
        "is for a folder, and this is a recipe",
        "A recipe has its waivers under `scan`.",
    )
    options = request.options
    session = Session(recipe, options, recorder)
    if not options.only:
        options = replace(options, variant="hipblas")
    job = settle_job(session.recipe, options)
    if toolchain := toolchain_for(job.setting, job.build.rocm):
        job = replace(job, rocm=toolchain.rocm)  # so that a patch's `when` is judged as `apply` would
    session.prepare()
    with recorder.stage("patch"):
        tree = session.plan(job.setting).tree
    require_layout(tree)
    waivers = session.recipe.waivers
    if not request.fix:
        hint = fix_hint(session.command("scan", "--fix"))
        scan_stage(tree, job.setting, waivers, recorder, hint, wanted_rocm=job.build.rocm)
        return
    fixed = fix_stage(
        tree,
        job.setting,
        waivers,
        recorder,
        wanted_rocm=job.build.rocm,
        use_compiler=request.use_compiler,
        jobs=options.jobs,
    )
    if request.output:
        _write_folder(Path(request.output), fixed.patches, recorder)
    elif fixed.patches:
        project = session.project()
        project.add(fixed.patches)
        project.commit()
    fail_on_uncured(fixed.errors, session.command)


def _write_folder(folder: Path, patches: dict[str, str], recorder: Recorder) -> None:
    """A cure that an earlier run wrote there is not written twice."""
    from patchkit.project.files import numbered

    if not patches:
        return
    folder.mkdir(parents=True, exist_ok=True)
    with folder_lock(folder, recorder):
        journal.recover(folder)
        existing = Folder(folder)
        present = {entry.data for entry in map(existing.get, existing.paths()) if entry}
        new = {name: encode(text) for name, text in patches.items() if encode(text) not in present}
        files = dict(zip(numbered(list(new), existing.paths()), new.values(), strict=True))
        written = [folder / name for name in files]
        series = existing.get("series")
        if files and series and series.data.strip():
            files["series"] = b"\n".join([*series.data.splitlines(), *map(encode, files), b""])
        journal.commit(folder, {name: Entry(data) for name, data in files.items()})
    recorder.report.written += map(str, written)
    for path in written:
        recorder.info(f"wrote {shown(path)}")


def _toolchain_with(compiler: str, database: Path) -> Toolchain:
    if Toolchain().which(compiler):
        return Toolchain()
    for toolchain in private_toolchains():
        if os.path.lexists(toolchain.on_host(compiler)):
            return toolchain
    raise ToolchainError(f"{compiler}, the compiler in {database}, does not exist", "Scan where that build is made.")


def _preflight(database: Path, root: Path, suspects: Suspects | None, jobs: int | None, recorder: Recorder) -> None:
    from patchkit.build.compile_commands import read_commands
    from patchkit.build.frontend import front_end_flags
    from patchkit.build.resources import cores
    from patchkit.preflight.run import Preflight
    from patchkit.stages.preflight import check_all

    require_supported_machine()
    commands = read_commands(database)
    hip = [command for command in commands if command.is_hip]
    if not hip:
        raise UsageError(f"{database} compiles nothing as HIP", "Configure that build with the HIP back end on.")
    toolchain = _toolchain_with(front_end_flags(hip[0])[0], database)
    with recorder.stage("preflight"):
        check_all(Preflight(toolchain, root, recorder, jobs or cores()), commands, suspects)
