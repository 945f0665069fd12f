"""The arguments and closing lines of `patchkit verify`."""

from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.cli.output.families import families_table
from patchkit.cli.output.rows import duration
from patchkit.cli.smoke import CHOICE_FLAGS
from patchkit.errors import PatchkitError
from patchkit.project.options import Options
from patchkit.results import Report

_LEFT_OPEN = "Not checked: code generation (needs a full build); the driver, rocBLAS and speed (need a card)."


@flags.command(
    "verify",
    flags.recipe_argument("recipe_or_tree"),
    *CHOICE_FLAGS,
    flags.switch("--operations-only", "Build only ggml, and run no model."),
    flags.switch("--fresh", "Repeat the checks that are remembered, too."),
    flags.STRICT_OF_BUILDS,
    flags.THOROUGH,
    click.option("--skip", multiple=True, callback=flags.comma_list, metavar="STAGES", help="scan."),
    flags.switch("--install-toolchain", "Install a private ROCm, unless one at hand fits."),
    flags.ONLY,
    flags.switch("--all", "Every HIP job of the recipe's matrix.", "all_jobs"),
    flags.switch("--discard-edits", "Set edits made in the work tree aside, and go on."),
    flags.JUNIT,
    flags.WORK_DIR,
    *flags.SOURCE,
    *flags.SETTING,
    flags.DEFINE,
    flags.JOBS,
)
def verify_command(console: Console, options: Options, recipe_or_tree: str, junit: str | None, **modes: Any) -> Report:
    """Judge every AMD family, with no card and no GPU build."""
    from patchkit.commands.verify import verify

    console.junit = junit
    try:
        report = verify(recipe_or_tree, options, listener=console, **modes)
    except PatchkitError as error:
        if error.report and (table := families_table(error.report.checks)):
            console.write(f"\n{table}")
        raise
    console.write(f"\n{families_table(report.checks)}")
    console.write(f"\nDone in {duration(sum(report.seconds.values()))}. {_LEFT_OPEN}")
    return report
