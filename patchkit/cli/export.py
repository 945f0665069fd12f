"""The arguments and closing lines of `patchkit export`."""

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "export",
    flags.recipe_argument(),
    click.option(
        "-o", "--output", required=True, type=click.Path(), metavar="DIR", help="The folder to write the patches to."
    ),
    click.option(
        "--format",
        "format_name",
        type=click.Choice(["diff", "mbox"]),
        default="diff",
        help="diff, the default; or mbox, for mails that `git am` takes.",
    ),
    *flags.RECIPE_FLAGS,
)
def export_command(console: Console, options: Options, recipe: str, output: str, format_name: str) -> Report:
    """Write the series as plain diffs, rules included."""
    from patchkit.commands.export import export

    return export(recipe, output, options, format=format_name, listener=console)
