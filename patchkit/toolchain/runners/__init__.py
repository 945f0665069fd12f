"""How a command is run in a toolchain, whatever that toolchain came from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class Runner(Protocol):
    @property
    def python(self) -> str:
        """An interpreter that can load the libraries which are built here."""

    def on_host(self, path: Path) -> Path:
        """Where patchkit itself finds a file that the tools see at `path`."""

    def which(self, tool: str) -> str | None:
        """The tool's path, as the tools see it."""

    def environment(self) -> dict[str, str]:
        """The variables that a command starts with."""

    def wrap(self, argv: list[str], cwd: Path, reach: Sequence[Path]) -> list[str]:
        """The command line that runs `argv` here, with the folders in `reach` at their own paths."""
