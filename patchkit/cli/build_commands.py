"""apply, run, smoke and matrix."""

import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.console import Console
from patchkit.cli.rows import duration
from patchkit.files import shown
from patchkit.pipeline.options import STAGES, Options
from patchkit.results import Report, Status

_JUNIT = click.option(
    "--junit", type=click.Path(dir_okay=False), metavar="FILE", help="Also write the checks as JUnit XML."
)


@flags.command(
    "apply",
    flags.recipe_argument(),
    click.option("--until", type=click.Choice(STAGES), help="The last stage. Default: smoke."),
    click.option("--skip", multiple=True, callback=flags.comma_list, metavar="STAGES", help="scan, preflight or both."),
    flags.STRICT,
    flags.switch("--install-toolchain", "With no usable ROCm, install a private one (5.1 GB)."),
    flags.REQUIRE_GPU,
    flags.ONLY,
    flags.switch("--all", "Every job of the recipe's matrix.", "all_jobs"),
    flags.switch("--discard-edits", "Overwrite edits made in the work tree."),
    flags.switch("--bundle-rocm", "Put the ROCm libraries and kernel data in the package."),
    _JUNIT,
    flags.WORK_DIR,
    *flags.SOURCE,
    *flags.SETTING,
    flags.DEFINE,
    flags.JOBS,
)
def apply_command(console: Console, options: Options, recipe: str, junit: str | None, **modes: Any) -> Report:
    """Fetch, patch, scan, build and smoke test."""
    from patchkit.pipeline.applying import apply

    console.junit = junit
    report = apply(recipe, options, listener=console, **modes)
    console.write(f"\nDone in {duration(sum(report.seconds.values()))}.{_gpu_caveat(report)}")
    for package in report.packages:
        console.write(f"Package: {shown(Path(package))}")
    if report.binaries and not modes["all_jobs"]:
        tools = sorted(path.name for path in Path(report.binaries).iterdir() if ".so" not in path.name)
        tool = next((name for name in ("llama-server", "llama-cli", "llama-perplexity") if name in tools), "TOOL")
        folder = ["--work-dir", str(options.work_dir)] if options.work_dir else []
        job = ["--only", options.only] if options.only else []
        console.write(f"Binaries: {shown(Path(report.binaries))}")
        console.write(f"Start one: {shlex.join([_own_name(), 'run', recipe, *folder, *job, '--', tool, '--help'])}")
    elif report.tree and not report.binaries:
        console.write(f"Patched tree: {shown(Path(report.tree))}")
    return report


def _own_name() -> str:
    """As the user can type it: a virtual environment need not be on the PATH."""
    is_script = Path(sys.argv[0]).name == "patchkit"
    return shown(Path(sys.argv[0])) if is_script and not shutil.which("patchkit") else "patchkit"


def _gpu_caveat(report: Report) -> str:
    untested = any(check.name == "GPU execution" and check.status == Status.SKIPPED for check in report.checks)
    return " GPU execution was not tested." if untested else ""


@flags.command(
    "run",
    flags.recipe_argument(),
    click.argument("argv", nargs=-1, type=click.UNPROCESSED, metavar="-- TOOL [ARG]..."),
    flags.WORK_DIR,
    flags.VARIANT,
    flags.GPU_TARGETS,
    flags.ONLY,
)
def run_command(console: Console, options: Options, recipe: str, argv: tuple[str, ...]) -> None:
    """Run a built binary, inside its toolchain if it needs that."""
    from patchkit.pipeline.running import tool_command

    command = tool_command(recipe, argv, options, listener=console)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the tool would inherit that
    os.execvpe(command.argv[0], list(command.argv), command.env or os.environ)


@flags.command(
    "smoke",
    flags.recipe_argument("recipe_or_folder"),
    click.option("--types", multiple=True, callback=flags.comma_list, metavar="LIST", help="Weight types, or `all`."),
    click.option("--kv-cache", multiple=True, callback=flags.comma_list, metavar="LIST", help="KV cache types."),
    click.option("--model", type=click.Path(), metavar="FILE", help="A real GGUF model in place of the tiny one."),
    flags.REQUIRE_GPU,
    click.option("--timeout", type=click.FloatRange(0.1, 1e6), metavar="SECONDS", help="For each run of a tool."),
    _JUNIT,
    flags.WORK_DIR,
    flags.VARIANT,
    flags.GPU_TARGETS,
    flags.ONLY,
)
def smoke_command(console: Console, options: Options, recipe_or_folder: str, junit: str | None, **modes: Any) -> Report:
    """Test built binaries, whoever built them."""
    from patchkit.pipeline.testing import smoke_test

    console.junit = junit
    report = smoke_test(recipe_or_folder, options, listener=console, **modes)
    counts = {status: sum(check.status == status for check in report.checks) for status in Status}
    console.write(f"\n{counts[Status.PASSED]} checks passed, {counts[Status.SKIPPED]} skipped.{_gpu_caveat(report)}")
    return report


@flags.command("matrix", flags.recipe_argument("recipes", nargs=-1, required=True, metavar="RECIPE..."))
def matrix_command(console: Console, options: Options, recipes: tuple[str, ...]) -> None:
    """Print the jobs as JSON, for GitHub Actions."""
    from patchkit.pipeline.matrices import matrix

    wanted_json, console.as_json = console.as_json, True  # standard output is for the jobs alone
    try:
        jobs = matrix(recipes, listener=console)
    finally:
        console.as_json = wanted_json
    click.echo(json.dumps({"include": [vars(job) for job in jobs]}))


COMMANDS = (apply_command, run_command, smoke_command, matrix_command)
