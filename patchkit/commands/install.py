"""Puts launchers for a build's tools on the user's path."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.project.use import build_to_start
from patchkit.project.workdir import WorkDir
from patchkit.results import Report
from patchkit.support.cache import digest
from patchkit.support.files import decode, encode, shown, write_atomically
from patchkit.support.wording import counted, listed

DEFAULT_PREFIX = "~/.local/bin"
_HEADER = "#!/bin/sh\n# Written by `patchkit install`: {owner} {checksum}\n"
_LARGEST_LAUNCHER = 64 * 1024
"""A few paths. Anything larger is someone's program, and is not read."""


def install_launchers(
    recipe: StrPath,
    options: Options | None = None,
    *,
    prefix: StrPath | None = None,
    remove: bool = False,
    listener: Listener | None = None,
) -> Report:
    """A script in `prefix` for each built tool. Each goes through `patchkit run`, so it follows later builds."""
    with recording(listener) as recorder:
        session = Session(recipe, options, recorder)
        folder = Path(prefix or DEFAULT_PREFIX).expanduser().absolute()
        if os.path.lexists(folder) and not folder.is_dir():
            raise UsageError(f"{shown(folder)} is not a folder", "Give another --prefix.")
        owner = digest(session.work_root)
        earlier = [path for path in sorted(folder.glob("*")) if _owner_of(path) == owner]
        if remove:
            for path in earlier:
                path.unlink()
            recorder.info(f"removed {counted(len(earlier), 'launcher')} from {shown(folder)}")
        else:
            _install(session, folder, owner, earlier)
        return recorder.report


def _install(session: Session, folder: Path, owner: str, earlier: list[Path]) -> None:
    built = build_to_start(session, WorkDir(session.work_root)).built
    tools = [tool for tool in built.tools() if not tool.startswith("test-")]
    if not tools:
        raise UsageError(f"{built.folder.name} has no program to install", "Add one to `targets` in the recipe.")
    in_the_way = [tool for tool in tools if os.path.lexists(folder / tool) and folder / tool not in earlier]
    in_the_way = [tool for tool in in_the_way if not _is_dead_launcher(folder / tool)]
    if in_the_way:
        raise UsageError(
            f"{shown(folder)} already has {listed(in_the_way)}, edited since, or not installed from this work folder",
            "Move that away, use `patchkit install --remove` with the recipe that it is for, or give another --prefix.",
        )
    run = [*_run_command(session), "--variant", built.build.variant]
    if built.job_id:
        run += ["--only", built.job_id]
    elif built.build.gpu_targets:
        run += ["--gpu-targets", ",".join(built.build.gpu_targets)]
    folder.mkdir(parents=True, exist_ok=True)
    for tool in tools:
        write_atomically(folder / tool, _launcher(owner, [*run, "--", tool]))
        (folder / tool).chmod(0o755)
        session.recorder.report.written.append(str(folder / tool))
    for path in earlier:
        if path.name not in tools:
            path.unlink()
    session.recorder.info(f"in {shown(folder)}: {', '.join(tools)}")
    _check_search_path(folder, tools, session.recorder)


def _run_command(session: Session) -> list[str]:
    # -P keeps a folder called patchkit, in whatever place the tool is started, from being imported.
    patchkit = [sys.executable, "-P", "-m", "patchkit"]
    return [*patchkit, "run", str(session.recipe.path.absolute()), "--work-dir", str(session.work_root)]


def _launcher(owner: str, argv: Sequence[str]) -> bytes:
    body = encode(f'exec {shlex.join(argv)} "$@"\n')
    return _HEADER.format(owner=owner, checksum=digest(body.hex())).encode() + body


def _owner_of(path: Path) -> str | None:
    """None for any file but a launcher that is still as it was written."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_LAUNCHER:
        return None
    try:
        shebang, comment, body = path.read_bytes().split(b"\n", 2)
        owner = comment.split()[-2].decode()
    except (OSError, ValueError, IndexError):
        return None
    if b"%s\n%s\n" % (shebang, comment) == _HEADER.format(owner=owner, checksum=digest(body.hex())).encode():
        return owner
    return None


def _is_dead_launcher(path: Path) -> bool:
    """One of ours whose work folder has been moved or deleted."""
    if _owner_of(path) is None:
        return False
    words = shlex.split(decode(path.read_bytes()).split("\n", 2)[2])
    return not os.path.exists(words[words.index("--work-dir") + 1])


def _check_search_path(folder: Path, tools: list[str], recorder: Recorder) -> None:
    if folder.resolve() not in [Path(entry).resolve() for entry in os.get_exec_path()]:
        recorder.warning(f'{folder} is not on your PATH. Add: export PATH={shlex.quote(str(folder))}:"$PATH"')
        return
    for tool in tools:
        found = shutil.which(tool)
        if found and not os.path.samefile(found, folder / tool):
            recorder.warning(f"{found} comes before the launcher on your PATH")
