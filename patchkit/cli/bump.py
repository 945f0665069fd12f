"""The arguments and closing lines of `patchkit bump`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.cli.output.families import families_table
from patchkit.errors import UsageError
from patchkit.project.options import Options
from patchkit.results import Report, State

ACTION_FLAGS = (
    flags.switch("--continue", "Go on once the conflict is resolved."),
    flags.switch("--skip", "Drop the patch that conflicts."),
    flags.switch("--abort", "Abandon it, and leave the recipe and patches as they were."),
)


@flags.command(
    "bump",
    flags.recipe_argument(),
    click.option(
        "--to", metavar="REF", help="The revision to move to. Default: the tip of `track`, or the newest release."
    ),
    click.option("--from", "from_ref", metavar="REF", help="The revision that the patches fit. Default: the pin."),
    flags.switch("--dry-run", "Only report; write nothing."),
    flags.switch("--strict", "Treat `merged` as a conflict."),
    flags.switch("--fix", "Add the cures for the new tree's faults to the series."),
    flags.switch("--verify", "Change the recipe only if `verify` passes on the result."),
    flags.switch("--bisect", "If the target fails, find the first commit that does, and move to its parent."),
    flags.switch("--install-toolchain", "For --verify: install a private ROCm, unless one at hand fits."),
    *ACTION_FLAGS,
    click.option(
        "--summary", type=click.Path(dir_okay=False), metavar="FILE", help="Write Markdown for a pull request."
    ),
    flags.WORK_DIR,
    flags.MIRROR,
    flags.OFFLINE,
    flags.ROCM,
    flags.GPU_TARGETS,
    flags.ONLY,
    flags.JOBS,
)
def bump_command(console: Console, options: Options, recipe: str, summary: str | None, **modes: Any) -> Report:
    """Move the pin, and carry the patches along."""
    from patchkit.commands.bump import bump_pin

    action = chosen_action(modes)
    console.summary = summary
    report = bump_pin(recipe, options, action=action, listener=console, **modes)
    if table := families_table(report.checks):
        console.write(f"\n{table}")
    name_merged(console, report)
    return report


def chosen_action(modes: dict[str, Any]) -> str | None:
    """Takes the three flags out of `modes`."""
    chosen = [name for name in ("continue", "skip", "abort") if modes.pop(name)]
    if len(chosen) > 1:
        raise UsageError(f"--{chosen[0]} and --{chosen[1]} exclude each other", "Give one of them.")
    return chosen[0] if chosen else None


def name_merged(console: Console, report: Report) -> None:
    merged = [patch.name for patch in report.patches if patch.state == State.MERGED]
    if merged:
        console.write(f"\nTo review: {', '.join(merged)}")
