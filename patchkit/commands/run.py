"""Starts a built binary."""

import os
from collections.abc import Sequence
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.events import Listener, recording
from patchkit.project.builds import latest_build
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.support.process import Command


def tool_command(
    recipe: StrPath, argv: Sequence[str], options: Options | None = None, *, listener: Listener | None = None
) -> Command:
    """The `argv`, `cwd` and `env` that run a built tool, inside its toolchain where it needs that."""
    with recording(listener) as recorder:
        session = Session(recipe, options, recorder)
        built = latest_build(session, WorkDir(session.work_root))
        tools = sorted(p.name for p in built.binaries.iterdir() if ".so" not in p.name and os.access(p, os.X_OK))
        if not argv or argv[0] not in tools:
            problem = f"'{argv[0]}' was not built" if argv else "no tool was named after --"
            hint = f"{suggest(argv[0] if argv else '', tools)} To build another, add it to `targets` in the recipe."
            raise UsageError(problem, hint)
        named = [Path(word).parent for word in argv[1:] if word.startswith("/")]
        return built.toolchain.command([built.binaries / argv[0], *argv[1:]], Path.cwd(), [built.binaries, *named])
