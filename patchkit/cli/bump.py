"""The arguments and closing lines of `patchkit bump`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.errors import UsageError
from patchkit.project.options import Options
from patchkit.results import Report, State


@flags.command(
    "bump",
    flags.recipe_argument(),
    click.option("--to", metavar="REF", help="Default: the tip of `track`, or the newest release."),
    click.option("--from", "from_ref", metavar="REF", help="The revision that the patches fit. Default: the pin."),
    flags.switch("--dry-run", "Only report; write nothing."),
    flags.switch("--strict", "Treat `merged` as a conflict."),
    flags.switch("--fix", "Add the cures for the new tree's faults to the series."),
    flags.switch("--continue", "Go on once the conflict is resolved."),
    flags.switch("--skip", "Drop the patch that conflicts."),
    flags.switch("--abort", "Give the bump up."),
    click.option(
        "--summary", type=click.Path(dir_okay=False), metavar="FILE", help="Write Markdown for a pull request."
    ),
    flags.WORK_DIR,
    flags.MIRROR,
    flags.OFFLINE,
    flags.ROCM,
    flags.GPU_TARGETS,
)
def bump_command(console: Console, options: Options, recipe: str, summary: str | None, **modes: Any) -> Report:
    """Move the pin, and carry the patches along."""
    from patchkit.commands.bump import Action, bump_pin

    action = None
    for candidate in Action:
        if not modes.pop(candidate):
            continue
        if action:
            raise UsageError(f"--{action} and --{candidate} exclude each other", "Give one of them.")
        action = candidate
    console.summary = summary
    report = bump_pin(recipe, options, action=action, listener=console, **modes)
    merged = [patch.name for patch in report.patches if patch.state == State.MERGED]
    if merged:
        console.write(f"\nTo review: {', '.join(merged)}")
    return report
