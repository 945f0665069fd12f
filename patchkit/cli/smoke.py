"""The arguments and closing lines of `patchkit smoke`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report, Status


def gpu_caveat(report: Report) -> str:
    untested = any(check.name == "GPU execution" and check.status == Status.SKIPPED for check in report.checks)
    return " GPU execution was not tested." if untested else ""


@flags.command(
    "smoke",
    flags.recipe_argument("recipe_or_folder"),
    click.option("--types", multiple=True, callback=flags.comma_list, metavar="LIST", help="Weight types, or `all`."),
    click.option("--kv-cache", multiple=True, callback=flags.comma_list, metavar="LIST", help="KV cache types."),
    click.option("--model", type=click.Path(), metavar="FILE", help="A real GGUF model in place of the tiny one."),
    flags.REQUIRE_GPU,
    click.option("--timeout", type=click.FloatRange(0.1, 1e6), metavar="SECONDS", help="For each run of a tool."),
    flags.JUNIT,
    flags.WORK_DIR,
    flags.VARIANT,
    flags.GPU_TARGETS,
    flags.ONLY,
)
def smoke_command(console: Console, options: Options, recipe_or_folder: str, junit: str | None, **modes: Any) -> Report:
    """Test built binaries, whoever built them."""
    from patchkit.commands.smoke import smoke_test

    console.junit = junit
    report = smoke_test(recipe_or_folder, options, listener=console, **modes)
    counts = {status: sum(check.status == status for check in report.checks) for status in Status}
    console.write(f"\n{counts[Status.PASSED]} checks passed, {counts[Status.SKIPPED]} skipped.{gpu_caveat(report)}")
    return report
