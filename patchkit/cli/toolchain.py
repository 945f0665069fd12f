"""The arguments and closing lines of `patchkit toolchain`."""

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command(
    "install",
    click.option(
        "--rocm", metavar="VERSION", help="The ROCm version, such as 6.4, 7 or 10. Default: one in the cache, else 7."
    ),
    click.option(
        "--from",
        "vendor",
        type=click.Choice(["debian", "amd"]),
        help="Where ROCm comes from. Default: Debian, if it has that version.",
    ),
    flags.GPU_TARGETS,
    click.option("--mirror", metavar="URL", help="A Debian mirror (default: apt's), or a copy of AMD's index."),
    click.option("--keyring", type=click.Path(), metavar="FILE", help="The keys to verify a Debian mirror with."),
)
def install_command(
    console: Console, options: Options, vendor: str | None, mirror: str | None, keyring: str | None
) -> Report:
    """Install a private ROCm into the cache, beside any others."""
    from patchkit.commands.toolchain import install_toolchain

    return install_toolchain(
        mirror, keyring, rocm=options.rocm, vendor=vendor, gpu_targets=options.gpu_targets, listener=console
    )


@flags.command("list")
def list_command(console: Console, options: Options) -> Report:
    """List the ROCm toolchains of this machine and of the cache."""
    from patchkit.commands.toolchain import list_toolchains

    return list_toolchains(listener=console)


toolchain_command = click.Group("toolchain", [install_command, list_command], help="Install and list ROCm toolchains.")
