"""The arguments and closing lines of `patchkit run`."""

import os
import signal
import sys
from contextlib import redirect_stdout

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options


@flags.command(
    "run",
    flags.recipe_argument(),
    click.argument("argv", nargs=-1, type=click.UNPROCESSED, metavar="-- TOOL [ARG]..."),
    *flags.BUILD_CHOICE,
    flags.JOBS,
)
def run_command(console: Console, options: Options, recipe: str, argv: tuple[str, ...]) -> None:
    """Run a tool of the build, inside its toolchain. One that is missing is built first."""
    from patchkit.commands.run import tool_command

    with redirect_stdout(sys.stderr):  # standard output is the tool's alone
        command = tool_command(recipe, argv, options, listener=console)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the tool would inherit that
    os.execvpe(command.argv[0], list(command.argv), command.env or os.environ)
