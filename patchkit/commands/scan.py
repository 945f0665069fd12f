"""Scans a folder, or a recipe's patched tree."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.resources import cores
from patchkit.errors import ToolchainError, UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.project.files import Project, numbered
from patchkit.project.jobs import settle_job
from patchkit.project.options import Options, StrPath, flag_setting
from patchkit.project.session import Session
from patchkit.results import Report
from patchkit.stages.scan import (
    cure,
    fail_on,
    fail_on_uncured,
    require_layout,
    scan_tree,
)
from patchkit.support import journal
from patchkit.support.files import encode, shown
from patchkit.support.locks import folder_lock
from patchkit.support.trees import Entry, Folder, Tree
from patchkit.toolchain.discover import private_toolchains
from patchkit.toolchain.model import Toolchain, require_supported_machine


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
        require_layout(tree)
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
        fail_on(errors, f"`{again}` writes the cures that are safe.")
        return recorder.report


def _write_folder(folder: Path, patches: dict[str, str], recorder: Recorder) -> None:
    """A cure that an earlier run wrote there is not written twice."""
    folder.mkdir(parents=True, exist_ok=True)
    with folder_lock(folder, recorder):
        journal.recover(folder)
        existing = Folder(folder)
        present = {entry.data for name in existing.paths() if (entry := existing.get(name))}
        new = {name: encode(text) for name, text in patches.items() if encode(text) not in present}
        files = dict(zip(numbered(list(new), existing.paths()), new.values(), strict=True))
        written = [folder / name for name in files]
        if files and (series := existing.get("series")):
            files["series"] = b"\n".join([*series.data.splitlines(), *map(encode, files), b""])
        journal.commit(folder, {name: Entry(data) for name, data in files.items()})
    recorder.report.written += map(str, written)
    for path in written:
        recorder.info(f"wrote {shown(path)}")


def _preflight(database: Path, root: Path, jobs: int, recorder: Recorder) -> None:
    from patchkit.build.frontend import front_end_flags
    from patchkit.preflight.run import Preflight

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
