"""The arguments and closing lines of `patchkit scan`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "scan",
    flags.recipe_argument("tree_or_recipe"),
    flags.switch("--fix", "Write patches for the errors that have a safe cure."),
    click.option(
        "-o",
        "--output",
        type=click.Path(file_okay=False),
        metavar="DIR",
        help="The folder for the patches of --fix. Default: the recipe's.",
    ),
    click.option(
        "--compile-commands", type=click.Path(), metavar="FILE", help="Also run the preflight for this build."
    ),
    flags.switch("--no-compiler", "With --fix: go by the text alone, which takes seconds."),
    click.option("--since", metavar="REF", help="For a tree: only what this git revision lacks is an error."),
    click.option("--waivers", type=click.Path(dir_okay=False), metavar="FILE", help="For a tree: findings to accept."),
    flags.WORK_DIR,
    *flags.SOURCE,
    flags.ROCM,
    flags.GPU_TARGETS,
    flags.DEFINE,
    flags.ONLY,
    flags.JOBS,
)
def scan_command(console: Console, options: Options, tree_or_recipe: str, no_compiler: bool, **modes: Any) -> Report:
    """Find what will break under HIP, with no compiler."""
    from patchkit.commands.scan import scan_hip

    return scan_hip(tree_or_recipe, options, use_compiler=not no_compiler, listener=console, **modes)
