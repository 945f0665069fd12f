"""The arguments of `patchkit rollback`."""

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command("rollback", flags.recipe_argument(), *flags.BUILD_CHOICE)
def rollback_command(console: Console, options: Options, recipe: str) -> Report:
    """Put the previous build back into use. A second time undoes that."""
    from patchkit.commands.rollback import rollback

    return rollback(recipe, options, listener=console)
