"""The arguments of `patchkit bench`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "bench",
    flags.recipe_argument(),
    click.option("--model", type=click.Path(), metavar="FILE", help="A GGUF model. Default: a small made-up one."),
    click.option("--rounds", type=int, default=10, metavar="N", help="Runs of each build. Default: 10."),
    click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[-- FLAGS OF THE TOOL]"),
    *flags.BUILD_CHOICE,
)
def bench_command(console: Console, options: Options, recipe: str, **modes: Any) -> Report:
    """Compare the speed of the build in use with the previous one."""
    from patchkit.commands.bench import bench

    return bench(recipe, options, listener=console, **modes)
