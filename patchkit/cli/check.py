"""The arguments and closing lines of `patchkit check`."""

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command("check", flags.recipe_argument(), flags.STRICT, *flags.RECIPE_FLAGS)
def check_command(console: Console, options: Options, recipe: str, strict: bool) -> Report:
    """Show the state of every hunk, changing nothing."""
    from patchkit.commands.check import check

    console.shows_every_hunk = True
    return check(recipe, options, strict=strict, listener=console)
