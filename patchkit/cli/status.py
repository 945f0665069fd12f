"""The arguments of `patchkit status`."""

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command("status", flags.recipe_argument(required=False), flags.WORK_DIR)
def status_command(console: Console, options: Options, recipe: str | None) -> Report:
    """Show which build is in use, and what waits."""
    from patchkit.commands.status import status

    return status(recipe, options, listener=console)
