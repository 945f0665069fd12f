"""The arguments and closing lines of `patchkit install`."""

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "install",
    flags.recipe_argument(),
    click.option(
        "--prefix", type=click.Path(), metavar="DIR", help="The folder for the launchers. Default: ~/.local/bin."
    ),
    flags.switch("--remove", "Remove this recipe's launchers instead."),
    *flags.BUILD_CHOICE,
)
def install_command(console: Console, options: Options, recipe: str, prefix: str | None, remove: bool) -> Report:
    """Put launchers for the built tools on your path."""
    from patchkit.commands.install import install_launchers

    return install_launchers(recipe, options, prefix=prefix, remove=remove, listener=console)
