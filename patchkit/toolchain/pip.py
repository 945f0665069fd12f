"""Installs wheels into a virtual environment of their own."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from patchkit.errors import ToolchainError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.support import process
from patchkit.toolchain.hints import install_hint

_ELSEWHERE = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")
"""These would have pip look or install outside the environment."""


def run_in(folder: Path, argv: Sequence[str], recorder: Recorder, env: Mapping[str, str] | None = None) -> str:
    """Runs one of the environment's programs, for as long as it takes. Returns its output."""
    variables = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    variables.update(env or {})
    command = process.Command([str(folder / "bin" / argv[0]), *argv[1:]], folder, variables)
    result = process.run(command, on_line=recorder.output)
    if not result.ok:
        raise_if_disk_full(result.output)
        raise ToolchainError(
            f"the toolchain could not be installed: `{' '.join(argv[:2])}` {result.ending}",
            "Check the network and pip's settings. -v shows all of its output.",
            result.tail(),
        )
    return result.output


def pip_install(
    folder: Path, requirements: Sequence[str], recorder: Recorder, env: Mapping[str, str] | None = None
) -> None:
    """The environment is made where it is to stay, since its scripts hold its path."""
    if not (folder / "bin/pip").exists():
        made = process.run(process.Command([sys.executable, "-m", "venv", str(folder)]))
        if not made.ok:
            raise_if_disk_full(made.output)
            raise ToolchainError("Python cannot make a virtual environment", install_hint(["venv"]), made.tail())
    # pip's cache would keep a second copy of several gigabytes.
    flags = ["--no-input", "--no-user", "--no-cache-dir", "--disable-pip-version-check", "--progress-bar=off"]
    run_in(folder, ["pip", "install", *flags, *requirements], recorder, env)


def installed_wheels(folder: Path) -> dict[str, str]:
    """Their versions, by name."""
    from importlib.metadata import distributions

    places = [str(path) for path in folder.glob("lib/*/site-packages")]
    return {wheel.name: wheel.version for wheel in distributions(path=places)}
