"""The arguments and closing lines of `patchkit patch`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report
from patchkit.support.wording import counted


@flags.command(
    "patch",
    click.argument("tree", type=click.Path()),
    click.argument("patches", type=click.Path(), nargs=-1, required=True, metavar="PATCH_OR_FOLDER..."),
    flags.switch("--check", "Only report; write nothing.", "check_only"),
    flags.switch("--reverse", "Undo the diffs."),
    flags.STRICT,
    *flags.SETTING,
)
def patch_command(console: Console, options: Options, tree: str, patches: tuple[str, ...], **modes: Any) -> Report:
    """Patch any folder, all or nothing. Needs no recipe."""
    from patchkit.commands.patch import patch

    report = patch(tree, patches, options, listener=console, **modes)
    if modes["check_only"]:
        console.write("Checked only; nothing was written.")
    else:
        console.write(f"{counted(len(report.written), 'file')} changed.")
    return report
