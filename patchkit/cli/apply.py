"""The arguments and closing lines of `patchkit apply`."""

import shlex
from pathlib import Path
from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.cli.output.rows import duration
from patchkit.cli.own_name import own_name
from patchkit.cli.smoke import SIMULATE_FLAGS, gpu_caveat
from patchkit.package import PackageFormat
from patchkit.project.options import STAGES, Options
from patchkit.results import Report
from patchkit.support.files import shown

# The one to suggest, best first.
_MAIN_TOOLS = ("llama-server", "llama-cli", "*-server", "*-cli", "llama-perplexity")


@flags.command(
    "apply",
    flags.recipe_argument(),
    click.option("--until", type=click.Choice(list(map(str, STAGES))), help="The last stage. Default: smoke."),
    click.option(
        "--skip",
        multiple=True,
        callback=flags.comma_list,
        metavar="STAGES",
        help="Stages to leave out: scan, preflight or both.",
    ),
    flags.STRICT_OF_BUILDS,
    flags.THOROUGH,
    flags.switch("--fix", "Add the cures that the scan can write to the series, then go on."),
    flags.switch("--install-toolchain", "Install a private ROCm, unless one at hand fits."),
    flags.REQUIRE_GPU,
    *SIMULATE_FLAGS,
    flags.ONLY,
    flags.switch("--all", "Every job of the recipe's matrix.", "all_jobs"),
    flags.switch("--discard-edits", "Set edits made in the work tree aside, and go on."),
    flags.switch("--bundle-rocm", "Put the ROCm libraries and kernel data in the package."),
    click.option(
        "--format",
        type=click.Choice([str(name) for name in PackageFormat]),
        default="tar",
        help="The package's format. Default: tar.",
    ),
    flags.JUNIT,
    flags.WORK_DIR,
    *flags.SOURCE,
    *flags.SETTING,
    flags.DEFINE,
    flags.JOBS,
)
def apply_command(console: Console, options: Options, recipe: str, junit: str | None, **modes: Any) -> Report:
    """Fetch, patch, scan, build and smoke test."""
    from patchkit.commands.apply import apply

    console.junit = junit
    report = apply(recipe, options, listener=console, **modes)
    console.write(f"\nDone in {duration(sum(report.seconds.values()))}.{gpu_caveat(report)}")
    for package in report.packages:
        console.write(f"Package: {shown(Path(package))}")
    if report.binaries and not modes["all_jobs"]:
        console.write(f"Binaries: {shown(Path(report.in_use or report.binaries))}")
        console.write(f"Start one: {_run_command(recipe, options, Path(report.binaries))}")
    elif report.tree and not report.binaries:
        console.write(f"Patched tree: {shown(Path(report.tree))}")
    return report


def _run_command(recipe: str, options: Options, binaries: Path) -> str:
    words = [own_name(), "run", recipe]
    if options.work_dir:
        words += ["--work-dir", str(options.work_dir)]
    if options.only:
        words += ["--only", options.only]
    tools = [path.name for pattern in _MAIN_TOOLS for path in sorted(binaries.glob(pattern))]
    return shlex.join([*words, "--", [*tools, "TOOL"][0], "--help"])
