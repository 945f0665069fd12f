"""The arguments and closing lines of `patchkit refresh`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "refresh",
    flags.recipe_argument(),
    click.option("--new", metavar="NAME", help="Save the edits as a new patch."),
    click.option("--into", metavar="PATCH", help="Fold the edits into this patch."),
    click.option("--include", multiple=True, metavar="PATH", help="Take an ignored file or folder too."),
    flags.switch("--fuzz", "Instead, regenerate the patches that apply only with fuzz."),
    flags.WORK_DIR,
    *flags.SOURCE,
    *flags.SETTING,
    flags.ONLY,
)
def refresh_command(console: Console, options: Options, recipe: str, **modes: Any) -> Report:
    """Turn edits in the work tree into a patch."""
    from patchkit.commands.refresh import refresh

    return refresh(recipe, options, listener=console, **modes)
