"""demo: the real commands, on a small bundled fork."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.cli.output.rows import joined, styled
from patchkit.errors import PatchkitError
from patchkit.project.options import Options
from patchkit.results import Report

# What is shown, the command, and the exit code that it must give.
_SCENES = (
    ("The fork was written for CUDA. With no compiler, the scan finds what HIP will refuse.", "scan fork", 6),
    ("A recipe pins the fork and lists two rules. They land inside the functions that they name.", "apply toy.yaml", 0),
    (
        "Upstream renames one of those functions. The anchor is stale, and nothing is written.",
        "apply toy.yaml --ref renamed",
        3,
    ),
    (
        "Later, upstream cures both faults its own way. The bump sees that, and retires both rules.",
        "bump toy.yaml --to v2",
        0,
    ),
)


@contextmanager
def _private(folder: Path) -> Iterator[None]:
    """The demo leaves nothing in the cache, and its failures are no CI job's."""
    saved = dict(os.environ)
    os.environ["PATCHKIT_CACHE"] = str(folder / "cache")
    os.environ.pop("GITHUB_ACTIONS", None)
    try:
        with chdir(folder):
            yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


@flags.command("demo")
def demo_command(console: Console, options: Options) -> Report:
    """See patchkit at work, with no network or compiler."""
    import tempfile
    from contextlib import redirect_stderr, redirect_stdout

    from patchkit.cli.main import run
    from patchkit.commands.demo import set_stage

    with tempfile.TemporaryDirectory(prefix="patchkit-demo-") as name, _private(Path(name)):
        set_stage(Path(name))
        for number, (story, command, expected) in enumerate(_SCENES, 1):
            console.write(joined(styled(f"\n{number}. {story}", bold=True), f"\n\n$ patchkit {command}"))
            with redirect_stderr(console.stream), redirect_stdout(console.stream):
                code = run(command.split())
            if code != expected:
                raise PatchkitError(f"the demo's `{command}` exited with {code}, not {expected}", "Please report it.")
            console.write(f"(exit code {code})")
    console.write(
        "\nFor a fork of your own: patchkit init URL --fix, then patchkit apply with the recipe that it writes."
    )
    return Report()
