"""Speeds a HIP build up by parsing ggml's common header once for each side, not once for each source.

The header is slipped in behind ccache, as its CCACHE_PREFIX. Ninja's commands and the cache's keys stay those
of a plain build, and a source that fails with the header is compiled again without it.
"""

import os
import posixpath
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand, read_gpu_commands
from patchkit.build.folder import BuildFolder
from patchkit.build.frontend import front_end_flags, side_flags
from patchkit.build.includes import Includes
from patchkit.ggml.predefined import HOST
from patchkit.support import process

_FOLDER = "patchkit-pch"
_SOURCES_WORTH_A_HEADER = 4
"""With fewer, precompiling costs about what it saves."""
# A dependency file that does not reach into the header would make later builds miss edits.
_SCRIPT = """\
#!/bin/sh
for word; do
    [ "$previous" = -MF ] && dependencies=$word
    previous=$word
done
case ${{word##*/}} in {names})
    if said=$("$@" {flags} 2>&1) && grep -qF {witness} "$dependencies"; then
        sed -i 's,[^ ]*{folder}/[^ ]*,,g' "$dependencies"
        [ -z "$said" ] || printf '%s\\n' "$said" >&2
        exit 0
    fi
esac
exec "$@"
"""


@dataclass(frozen=True)
class _Shared:
    header: Path
    witness: Path
    """One of the headers that it includes, which a true dependency file must name."""
    commands: list[CompileCommand]


def _sharing(built: BuildFolder, pending: Sequence[str]) -> _Shared | None:
    """None where too few of the pending sources begin with the common header, and have the same flags."""
    commands = [command for command in read_gpu_commands(built.compile_commands) if command.is_hip]
    # The script knows a source by its name alone, so that must be unique.
    counts = Counter(command.file.name for command in commands)
    objects = {posixpath.basename(output) for output in pending}
    commands = [
        command for command in commands if counts[command.file.name] == 1 and f"{command.file.name}.o" in objects
    ]
    # The header changes an object's bytes, by which `verify` knows that the host code is as it was.
    fewest = 1 if built.is_host_only else _SOURCES_WORTH_A_HEADER
    if len(commands) < fewest:
        return None
    includes = Includes(commands[0])
    flags = front_end_flags(commands[0])
    users: dict[Path, list[CompileCommand]] = {}
    for command in commands:
        for header in includes.opening(command.file).guarded:
            if header.name == "common.cuh" and front_end_flags(command) == flags:
                users.setdefault(header, []).append(command)
    for header, sharing in users.items():
        if len(sharing) >= fewest:
            shims = [path for path in includes.closure(header) if path.name == "hip.h"]
            return _Shared(header, (shims or [header])[0], sharing)
    return None


def _is_wanted(built: BuildFolder) -> bool:
    if os.environ.get("CCACHE_PREFIX") or os.environ.get("PATCHKIT_NO_PCH"):
        return False
    return built.build.variant == "hipblas" and built.toolchain.which("ccache") is not None


@contextmanager
def precompiled_header(built: BuildFolder, pending: Sequence[str], jobs: int) -> Iterator[dict[str, str]]:
    """Yields the variables that make the build use it; none where it would not pay, or cannot be made."""
    folder = built.folder / _FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    try:
        variables = {}
        if _is_wanted(built) and (shared := _sharing(built, pending)):
            variables = _prepare(built, folder, shared, jobs)
        yield variables
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _prepare(built: BuildFolder, folder: Path, shared: _Shared, jobs: int) -> dict[str, str]:
    folder.mkdir()
    model = shared.commands[0]
    work = str(built.source.parent)
    # Relative, as ccache makes them, so that no work folder's name ends up in a cached object.
    flags = [word.replace(work, os.path.relpath(work, built.folder)) for word in front_end_flags(model)]
    sides = [HOST, *sorted(model.gpu_targets)]
    if built.is_host_only:
        sides, flags = [HOST], [*flags, "-O0"]
    # clang takes NAME.pch for `-include NAME`.
    stubs = {side: f"{_FOLDER}/{number}.h" for number, side in enumerate(sides)}

    def precompile(side: str) -> bool:
        stub = stubs[side]
        (built.folder / stub).write_text(f"#include <{os.path.relpath(shared.header, built.folder)}>\n")
        emit = ["-Xclang", "-emit-pch", "-Xclang", "-o", "-Xclang", f"{stub}.pch"]
        return process.run(built.command([*flags, *side_flags(model, side), "-idirafter", ".", stub, *emit])).ok

    with ThreadPoolExecutor(jobs) as pool:
        if not all(pool.map(precompile, stubs)):
            return {}
    uses = []
    for side, stub in stubs.items():
        uses += [f"-Xarch_{side}", f"-include{stub}"]
    names = "|".join(shlex.quote(command.file.name) for command in shared.commands)
    script = folder / "compile"
    script.write_text(_SCRIPT.format(names=names, flags=shlex.join(uses), witness=shared.witness.name, folder=_FOLDER))
    script.chmod(0o755)
    return {"CCACHE_PREFIX": f"./{_FOLDER}/compile"}
