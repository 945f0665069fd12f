"""The arguments and closing lines of `patchkit matrix`."""

import json

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options


@flags.command("matrix", flags.recipe_argument("recipes", nargs=-1, required=True, metavar="RECIPE..."))
def matrix_command(console: Console, options: Options, recipes: tuple[str, ...]) -> None:
    """Print the jobs as JSON, for GitHub Actions."""
    from patchkit.commands.matrix import matrix

    wanted_json, console.as_json = console.as_json, True  # standard output is for the jobs alone
    try:
        jobs = matrix(recipes, listener=console)
    finally:
        console.as_json = wanted_json
    click.echo(json.dumps({"include": [vars(job) for job in jobs]}))
