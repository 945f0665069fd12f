"""doctor, toolchain install and clean."""

import click

from patchkit.cli import flags
from patchkit.cli.console import Console
from patchkit.pipeline.options import Options
from patchkit.results import Report


@flags.command("doctor", flags.ROCM)
def doctor_command(console: Console, options: Options) -> Report:
    """Say what this machine has, and what it lacks."""
    from patchkit.pipeline.machine import doctor

    return doctor(options.rocm, listener=console)


@flags.command(
    "install",
    click.option("--mirror", metavar="URL", help="A Debian mirror. Default: the one that apt uses."),
    click.option("--keyring", type=click.Path(), metavar="FILE", help="The keys to verify the mirror with."),
)
def install_command(console: Console, options: Options, mirror: str | None, keyring: str | None) -> Report:
    """Install a private ROCm into the cache (5.1 GB)."""
    from patchkit.pipeline.machine import install_toolchain

    return install_toolchain(mirror, keyring, listener=console)


@flags.command(
    "clean",
    flags.recipe_argument(required=False),
    flags.switch("--work", "Free the work folders in ./.patchkit."),
    flags.switch("--sources", "Free the fetched sources."),
    flags.switch("--compiler-cache", "Free the compiler cache and the preflight's results."),
    flags.switch("--toolchain", "Free the private toolchain."),
    flags.switch("--all", "Free all four.", "everything"),
    flags.switch("--discard-edits", "Even a work tree that holds edits."),
    flags.WORK_DIR,
)
def clean_command(
    console: Console, options: Options, recipe: str | None, everything: bool, discard_edits: bool, **chosen: bool
) -> Report:
    """Show the disk in use; free a recipe's work folder, or the parts named."""
    from patchkit.pipeline.cleaning import clean

    parts = [name.replace("_", "-") for name, is_chosen in chosen.items() if is_chosen or everything]
    report = clean(recipe, options, parts=parts, discard_edits=discard_edits, listener=console)
    if not any(row["freed"] for row in report.disk):
        console.write("Nothing was deleted. Name a recipe, a part such as --sources, or --all.")
    return report


_TOOLCHAIN = click.Group("toolchain", [install_command], help="Get ROCm on a machine that has none.")
COMMANDS = (doctor_command, _TOOLCHAIN, clean_command)
