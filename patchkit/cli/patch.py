"""The arguments and closing lines of `patchkit patch`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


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
    from patchkit.commands.patch import patch

    report = patch(tree, patches, options, listener=console, **modes)
    count = len(report.written)
    console.write(
        "Checked only; nothing was written." if modes["check_only"] else f"{count} file{'s' * (count != 1)} changed."
    )
    return report
