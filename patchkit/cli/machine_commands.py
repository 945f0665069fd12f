"""doctor and toolchain install."""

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


COMMANDS = (
    doctor_command,
    click.Group("toolchain", [install_command], help="Get ROCm on a machine that has none."),
)
