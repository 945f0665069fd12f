"""bump, refresh and init."""

import shlex
from pathlib import Path
from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.console import Console
from patchkit.errors import UsageError
from patchkit.files import shown
from patchkit.pipeline.options import Options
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
    from patchkit.pipeline.bumping import bump_pin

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


@flags.command(
    "refresh",
    flags.recipe_argument(),
    click.option("--new", metavar="NAME", help="Save the edits as a new patch."),
    click.option("--into", metavar="PATCH", help="Fold the edits into this patch."),
    flags.WORK_DIR,
    *flags.SOURCE,
    *flags.SETTING,
    flags.ONLY,
)
def refresh_command(console: Console, options: Options, recipe: str, **modes: Any) -> Report:
    """Turn edits in the work tree into a patch."""
    from patchkit.pipeline.refreshing import refresh

    return refresh(recipe, options, listener=console, **modes)


@flags.command(
    "init",
    click.argument("address", metavar="SOURCE"),
    click.option("-o", "--output", type=click.Path(dir_okay=False), metavar="FILE", help="Default: <name>-rocm.yaml."),
    click.option("--patches", type=click.Path(), metavar="DIR", help="Adopt this folder of patches."),
    click.option("--subdir", metavar="DIR", help="Where the tree starts inside the source."),
    flags.switch("--fix", "Add the patches that the scan can write."),
    *flags.SOURCE,
    flags.ROCM,
    flags.GPU_TARGETS,
)
def init_command(console: Console, options: Options, address: str, **modes: Any) -> Report:
    """Write a pinned recipe for a fork.

    SOURCE is a git URL or path, the address of a branch's page, an archive, or pypi:NAME[==VERSION].
    """
    from patchkit.pipeline.initialising import init

    report = init(address, options, listener=console, **modes)
    console.write(f"\nNext: patchkit apply {shlex.quote(shown(Path(report.written[0])))}")
    return report


COMMANDS = (bump_command, refresh_command, init_command)
