"""Runs commands on this machine itself."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from patchkit.support.cache import cache_root


def build_tools_folder() -> Path:
    """Holds the CMake, Ninja and ccache that patchkit fetched for a machine without them."""
    return cache_root() / "toolchains" / "tools"


def _search_path() -> str:
    """The machine's own tools come first."""
    path = os.environ.get("PATH", os.defpath)
    fetched = build_tools_folder() / "bin"
    if fetched.is_dir():
        return f"{path}{os.pathsep}{fetched}"
    return path


class Host:
    @property
    def python(self) -> str:
        return sys.executable

    def on_host(self, path: Path) -> Path:
        return path

    def which(self, tool: str) -> str | None:
        return shutil.which(tool, path=_search_path())

    def environment(self) -> dict[str, str]:
        return {**os.environ, "PATH": _search_path()}

    def wrap(self, argv: list[str], cwd: Path, reach: Sequence[Path]) -> list[str]:
        return argv
