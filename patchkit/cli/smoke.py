"""The arguments and closing lines of `patchkit smoke`."""

from collections import Counter
from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import CheckKind, Report, Status

CHOICE_FLAGS = (
    click.option("--types", multiple=True, callback=flags.comma_list, metavar="LIST", help="Weight types, or `all`."),
    click.option("--kv-cache", multiple=True, callback=flags.comma_list, metavar="LIST", help="KV cache types."),
    click.option("--case", default="", metavar="CASE", help="Only such operations, as in 'ROLL layout=permuted'."),
)
SIMULATE_FLAGS = (
    click.option("--simulate", multiple=True, metavar="TARGETS", help="Run the GPU checks on these simulated cards."),
    flags.switch("--no-simulate", "Do not simulate the targets that no card here can run."),
)


def gpu_caveat(report: Report) -> str:
    """A sentence to follow the closing one, where a run that passed has not met a real GPU."""
    executions = [check for check in report.checks if check.kind == CheckKind.GPU_EXECUTION]
    if not any(check.status == Status.SKIPPED and not check.simulated for check in executions):
        return ""
    simulated = dict.fromkeys(
        check.simulated for check in executions if check.simulated and check.status == Status.PASSED
    )
    if simulated:
        return f" GPU execution was not tested on a real card, only on a simulated {', '.join(simulated)}."
    return " GPU execution was not tested."


@flags.command(
    "smoke",
    flags.recipe_argument("recipe_or_folder"),
    *CHOICE_FLAGS,
    flags.switch("--strict", "Fail on a latent fault too."),
    flags.THOROUGH,
    click.option("--model", type=click.Path(), metavar="FILE", help="A real GGUF model in place of the tiny one."),
    flags.REQUIRE_GPU,
    *SIMULATE_FLAGS,
    click.option("--under", metavar="CMD", help="Start each GPU run through this launcher, such as an emulator."),
    click.option(
        "--timeout", type=click.FloatRange(0.1, 1e6), metavar="SECONDS", help="The time limit for each run of a tool."
    ),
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
    counts = Counter(check.status for check in report.checks)
    console.write(f"\n{counts[Status.PASSED]} checks passed, {counts[Status.SKIPPED]} skipped.{gpu_caveat(report)}")
    return report
