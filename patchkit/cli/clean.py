"""The arguments and closing lines of `patchkit clean`."""

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "clean",
    flags.recipe_argument(required=False),
    flags.switch("--work", "Free the work folders in ./.patchkit."),
    flags.switch("--sources", "Free the fetched sources."),
    flags.switch("--compiler-cache", "Free the compiler cache and the preflight's results."),
    flags.switch("--toolchain", "Free the private toolchain."),
    flags.switch("--all", "Free all four.", "everything"),
    flags.switch("--discard-edits", "Clean a work tree that holds edits, too. They are set aside."),
    flags.WORK_DIR,
)
def clean_command(
    console: Console, options: Options, recipe: str | None, everything: bool, discard_edits: bool, **chosen: bool
) -> Report:
    """Show the disk in use; free a recipe's work folder, or the parts named."""
    from patchkit.commands.clean import clean

    parts = [name.replace("_", "-") for name, is_chosen in chosen.items() if is_chosen or everything]
    report = clean(recipe, options, parts=parts, discard_edits=discard_edits, listener=console)
    if not any(row["freed"] for row in report.disk):
        console.write("Nothing was deleted. Name a recipe, a part such as --sources, or --all.")
    return report
