"""The arguments and closing lines of `patchkit toolchain`."""

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "install",
    click.option("--mirror", metavar="URL", help="A Debian mirror. Default: the one that apt uses."),
    click.option("--keyring", type=click.Path(), metavar="FILE", help="The keys to verify the mirror with."),
)
def install_command(console: Console, options: Options, mirror: str | None, keyring: str | None) -> Report:
    """Install a private ROCm into the cache (5.1 GB)."""
    from patchkit.commands.toolchain import install_toolchain

    return install_toolchain(mirror, keyring, listener=console)


toolchain_command = click.Group("toolchain", [install_command], help="Get ROCm on a machine that has none.")
