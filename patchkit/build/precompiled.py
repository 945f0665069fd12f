"""Speeds a HIP build up by parsing ggml's common header once for each side, not once for each source.

The header is slipped in behind ccache, as its CCACHE_PREFIX. Ninja's commands and the cache's keys stay those
of a plain build, and a source that fails with the header is compiled again without it.
"""

import os
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand, read_gpu_commands
from patchkit.build.folder import BuildFolder
from patchkit.build.frontend import HOST, front_end_flags, side_flags
from patchkit.build.includes import Includes
from patchkit.support import process

_FOLDER = "patchkit-pch"
_SOURCES_WORTH_A_HEADER = 4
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


def _sharing(job: BuildFolder, pending: str) -> tuple[Path, Path, list[CompileCommand]] | None:
    """The common header, one of the headers that it includes, and the pending sources that begin with it."""
    commands = [command for command in read_gpu_commands(job.folder / "compile_commands.json") if command.is_hip]
    names = Counter(command.file.name for command in commands)
    commands = [c for c in commands if names[c.file.name] == 1 and f"/{c.file.name}.o" in pending]
    if len(commands) < _SOURCES_WORTH_A_HEADER:
        return None
    flags, includes = front_end_flags(commands[0]), Includes(commands[0])
    headers = {c: h for c in commands for h in includes.opening(c.file).guarded if h.name == "common.cuh"}
    header = next(iter(headers.values()), None)
    sharing = [command for command, own in headers.items() if own == header and front_end_flags(command) == flags]
    shim = next((path for path in includes.closure(header) if path.name == "hip.h"), header) if header else None
    return (header, shim, sharing) if header and shim and len(sharing) >= _SOURCES_WORTH_A_HEADER else None


@contextmanager
def precompiled_header(job: BuildFolder, targets: list[str], jobs: int) -> Iterator[dict[str, str]]:
    """Yields the variables that make the build use it; none where it would not pay, or cannot be made."""
    folder = job.folder / _FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    is_wanted = job.build.variant == "hipblas" and bool(job.toolchain.which("ccache"))
    is_wanted = is_wanted and not os.environ.get("CCACHE_PREFIX") and not os.environ.get("PATCHKIT_NO_PCH")
    found = _sharing(job, process.run(job.command(["ninja", "-n", *targets])).output) if is_wanted else None
    try:
        yield _prepare(job, folder, *found, jobs) if found else {}
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _prepare(
    job: BuildFolder, folder: Path, header: Path, witness: Path, sharing: list[CompileCommand], jobs: int
) -> dict[str, str]:
    folder.mkdir()
    work = str(job.source.parent)
    # Relative, as ccache makes them, so that no work folder's name ends up in a cached object.
    flags = [word.replace(work, os.path.relpath(work, job.folder)) for word in front_end_flags(sharing[0])]
    sides = [HOST, *sorted(sharing[0].gpu_targets)]

    def precompile(number: int) -> bool:
        stub = f"{_FOLDER}/{number}.h"  # clang takes NAME.pch for `-include NAME`
        (job.folder / stub).write_text(f"#include <{os.path.relpath(header, job.folder)}>\n")
        emit = [word for flag in ("-emit-pch", "-o", f"{stub}.pch") for word in ("-Xclang", flag)]
        argv = [*flags, *side_flags(sharing[0], sides[number]), "-idirafter", ".", stub, *emit]
        return process.run(job.command(argv)).ok

    with ThreadPoolExecutor(jobs) as pool:
        if not all(pool.map(precompile, range(len(sides)))):
            return {}
    uses = [word for number, side in enumerate(sides) for word in (f"-Xarch_{side}", f"-include{_FOLDER}/{number}.h")]
    names = "|".join(shlex.quote(command.file.name) for command in sharing)
    script = folder / "compile"
    script.write_text(_SCRIPT.format(names=names, flags=shlex.join(uses), witness=witness.name, folder=_FOLDER))
    script.chmod(0o755)
    return {"CCACHE_PREFIX": f"./{_FOLDER}/compile"}
