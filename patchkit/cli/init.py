"""The arguments and closing lines of `patchkit init`."""

import shlex
from pathlib import Path
from typing import Any

import click

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.cli.own_name import own_name
from patchkit.project.options import Options
from patchkit.results import Report
from patchkit.support.files import shown


@flags.command(
    "init",
    click.argument("address", metavar="SOURCE"),
    click.option("-o", "--output", type=click.Path(dir_okay=False), metavar="FILE", help="Default: <name>-rocm.yaml."),
    click.option("--patches", type=click.Path(), metavar="DIR", help="Adopt this folder of patches."),
    click.option("--subdir", metavar="DIR", help="Where the tree starts inside the source."),
    flags.switch("--fix", "Add the patches that the scan can write."),
    flags.switch("--no-compiler", "With --fix: do not have the compiler check the cures."),
    *flags.SOURCE,
    flags.ROCM,
    flags.GPU_TARGETS,
)
def init_command(console: Console, options: Options, address: str, no_compiler: bool, **modes: Any) -> Report:
    """Write a pinned recipe for a fork.

    SOURCE is a git URL or path, the address of a branch's page, an archive, or pypi:NAME[==VERSION].
    The name of a bundled recipe gives a copy of it and of its patches.
    """
    from patchkit.commands.init import init

    report = init(address, options, use_compiler=not no_compiler, listener=console, **modes)
    console.write(f"\nNext: {_next_command(Path(report.written[0]), options)}")
    return report


def _next_command(path: Path, options: Options) -> str:
    from patchkit.recipe.load import load_recipe
    from patchkit.toolchain.discover import expected_toolchain

    words = [own_name(), "apply", shown(path)]
    if options.source:
        words += ["--source", str(options.source)]
    build = load_recipe(path).build
    if build and build.variant == "hipblas" and expected_toolchain(build.rocm) is None:
        words.append("--install-toolchain")
    return shlex.join(words)
