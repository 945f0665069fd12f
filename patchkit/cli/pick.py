"""The arguments of `patchkit pick`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.bump import ACTION_FLAGS, chosen_action, name_merged
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "pick",
    flags.recipe_argument(),
    click.argument("refs", nargs=-1, metavar="REF..."),
    click.option(
        "--from",
        "from_source",
        metavar="URL_OR_PATH",
        help="The repository that has the commits. Default: the recipe's source.",
    ),
    flags.switch("--dry-run", "Only report; write nothing."),
    flags.switch("--strict", "Treat `merged` as a conflict."),
    *ACTION_FLAGS,
    flags.WORK_DIR,
    flags.MIRROR,
    flags.OFFLINE,
)
def pick_command(console: Console, options: Options, recipe: str, refs: tuple[str, ...], **modes: Any) -> Report:
    """Add commits to the series: a commit, OLD..NEW, pull/NUMBER, or the address of a page."""
    from patchkit.commands.pick import pick

    action = chosen_action(modes)
    report = pick(recipe, refs, options, action=action, listener=console, **modes)
    name_merged(console, report)
    return report
