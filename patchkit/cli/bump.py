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
    flags.switch("--continue", "Go on once the conflict is resolved.", "resume"),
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
    from patchkit.commands.bump import bump_pin

    chosen = [
        action for action, flag in (("continue", "resume"), ("skip", "skip"), ("abort", "abort")) if modes.pop(flag)
    ]
    if len(chosen) > 1:
        raise UsageError(f"--{chosen[0]} and --{chosen[1]} exclude each other", "Give one of them.")
    console.summary = summary
    report = bump_pin(recipe, options, action=chosen[0] if chosen else None, listener=console, **modes)
    if merged := [patch.name for patch in report.patches if patch.state == State.MERGED]:
        console.write(f"\nTo review: {', '.join(merged)}")
    return report
