"""The command line's entry point, and its one error boundary."""

import gc
import io
import itertools
import os
import signal
import sys
from importlib import import_module

import click

from patchkit import __version__
from patchkit.cli.output.console import Console
from patchkit.errors import PatchkitError, StorageError, UsageError


class Interrupted(PatchkitError):
    exit_code = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="patchkit")
def cli() -> None:
    """Keep llama.cpp forks working on AMD GPUs.

    New here? Try `patchkit demo`. RECIPE is a path, or the name of a bundled recipe.
    """


# The command NAME is `NAME_command` in the module of that name.
COMMANDS = (
    "apply bench bump check clean demo doctor export init install matrix patch pick refresh rollback run scan smoke "
    "status toolchain verify"
).split()
for name in COMMANDS:
    cli.add_command(getattr(import_module(f"patchkit.cli.{name}"), f"{name}_command"))


def _as_error(problem: BaseException) -> PatchkitError:
    if isinstance(problem, PatchkitError):
        return problem
    if isinstance(problem, click.Abort | KeyboardInterrupt):
        return Interrupted("interrupted", "Run it again to go on.")
    if isinstance(problem, click.ClickException):
        command = "patchkit"
        if isinstance(problem, click.UsageError) and problem.ctx:
            command = problem.ctx.command_path
        return UsageError(problem.format_message(), f"See `{command} --help`.")
    if isinstance(problem, UnicodeEncodeError):
        return UsageError.of_locale(problem)
    if isinstance(problem, OSError):
        return StorageError.of(problem)
    import traceback

    detail = ""
    if os.environ.get("PATCHKIT_DEBUG"):
        detail = "".join(traceback.format_exception(problem))
    hint = "Please report it, with the output of the same command under PATCHKIT_DEBUG=1."
    return PatchkitError(f"a bug in patchkit: {type(problem).__name__}: {problem}", hint, detail)


def run(arguments: list[str]) -> int:
    own = itertools.takewhile(lambda word: word != "--", arguments)  # the rest is for the tool of `run`
    console = Console(as_json="--json" in own)
    try:
        cli.main(arguments, "patchkit", standalone_mode=False, obj=console)
    except click.exceptions.NoArgsIsHelpError as request:
        request.show()
        return UsageError.exit_code
    except (Exception, KeyboardInterrupt) as problem:
        error = _as_error(problem)
        console.fail(error)
        return error.exit_code
    return 0


def tune_collector() -> None:
    gc.set_threshold(100_000)  # source text makes millions of small objects, and hardly any cycles


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    tune_collector()
    # A cancelled CI job or a closed terminal stops the compilers as Ctrl-C does. nohup is respected.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))
