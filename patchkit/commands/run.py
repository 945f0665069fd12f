"""Starts a built tool, and builds it first if need be."""

from collections.abc import Sequence
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.errors import UsageError, suggest
from patchkit.events import Listener, Recorder, recording
from patchkit.project.options import Options, StrPath, as_list
from patchkit.project.use import build_to_start, session_for_use
from patchkit.project.workdir import WorkDir
from patchkit.stages.build import build_missing_tool
from patchkit.support.process import Command
from patchkit.toolchain.cards import choose_cards


def tool_command(
    recipe: StrPath, argv: Sequence[str], options: Options | None = None, *, listener: Listener | None = None
) -> Command:
    """The `argv`, `cwd` and `env` that run a tool: inside its toolchain, and with only the cards that it can use."""
    with recording(listener) as recorder:
        session = session_for_use(recipe, options, recorder)
        built = build_to_start(session, WorkDir(session.work_root)).built
        words = as_list(argv)
        if not words:
            raise UsageError("no tool was named after --", suggest("", built.tools()))
        tool, *arguments = words
        if tool not in built.tools():
            built = build_missing_tool(session, tool)
        return command_of(built, tool, arguments, recorder)


def command_of(built: BuildFolder, tool: str, arguments: Sequence[str], recorder: Recorder) -> Command:
    env = {}
    if built.build.variant == "hipblas":
        choice = choose_cards(built.build.gpu_targets)
        env = choice.env
        for left_out in choice.left_out:
            if choice.used or left_out.hidden_by:
                recorder.notice(str(left_out))
            else:
                recorder.warning(str(left_out))  # the tool falls back on the CPU
    named = [Path(word).parent for word in arguments if word.startswith("/")]
    return built.toolchain.command([built.binaries / tool, *arguments], Path.cwd(), [built.binaries, *named], env)
