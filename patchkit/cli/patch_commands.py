"""check, patch and export. Here and in the other commands, the library is imported on use, for a quick start."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.console import Console
from patchkit.pipeline.options import Options
from patchkit.results import Report

_RECIPE_FLAGS = (flags.WORK_DIR, *flags.SOURCE, *flags.SETTING, flags.DEFINE, flags.ONLY)


@flags.command("check", flags.recipe_argument(), flags.STRICT, *_RECIPE_FLAGS)
def check_command(console: Console, options: Options, recipe: str, strict: bool) -> Report:
    """Show the state of every hunk, changing nothing."""
    from patchkit.pipeline.patches import check

    return check(recipe, options, strict=strict, listener=console)


@flags.command(
    "patch",
    click.argument("tree", type=click.Path()),
    click.argument("patches", type=click.Path(), nargs=-1, required=True, metavar="PATCH_OR_FOLDER..."),
    flags.switch("--check", "Only report; write nothing.", "check_only"),
    flags.switch("--reverse", "Take diffs out again."),
    flags.STRICT,
    *flags.SETTING,
)
def patch_command(console: Console, options: Options, tree: str, patches: tuple[str, ...], **modes: Any) -> Report:
    """Patch any folder, all or nothing. Needs no recipe."""
    from patchkit.pipeline.patches import patch

    report = patch(tree, patches, options, listener=console, **modes)
    count = len(report.written)
    console.write(
        "Checked only; nothing was written." if modes["check_only"] else f"{count} file{'s' * (count != 1)} changed."
    )
    return report


@flags.command(
    "export",
    flags.recipe_argument(),
    click.option("-o", "--output", required=True, type=click.Path(), metavar="DIR", help="Where to write."),
    *_RECIPE_FLAGS,
)
def export_command(console: Console, options: Options, recipe: str, output: str) -> Report:
    """Write the series as plain diffs, rules included."""
    from patchkit.pipeline.patches import export

    return export(recipe, output, options, listener=console)


COMMANDS = (check_command, patch_command, export_command)
