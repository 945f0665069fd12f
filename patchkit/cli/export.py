"""The arguments and closing lines of `patchkit export`."""

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "export",
    flags.recipe_argument(),
    click.option("-o", "--output", required=True, type=click.Path(), metavar="DIR", help="Where to write."),
    *flags.RECIPE_FLAGS,
)
def export_command(console: Console, options: Options, recipe: str, output: str) -> Report:
    """Write the series as plain diffs, rules included."""
    from patchkit.commands.export import export

    return export(recipe, output, options, listener=console)
