"""One build: what to build, with which toolchain, and where."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.recipe.build import Build
from patchkit.support.cache import cache_root
from patchkit.support.process import Command
from patchkit.toolchain.model import Toolchain

TREE_COPY = "patchkit-tree"
_NAME_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


@dataclass(frozen=True)
class BuildFolder:
    build: Build
    """Its `gpu_targets` are final."""
    toolchain: Toolchain
    source: Path
    folder: Path
    job_id: str = ""
    is_host_only: bool = False
    """Its binaries hold no GPU code, and run only on a simulated card."""
    kept_binaries: Path | None = None
    """A copy of its `bin`, which is used in place of it."""

    @property
    def top(self) -> Path:
        """Where CMake or the commands start. A wrapping project and commands get a copy, which they may write to."""
        if self.build.project or self.build.commands:
            return self.folder / TREE_COPY
        return self.source

    @property
    def tree(self) -> Path:
        """The patched tree, at the path where the compiler sees it."""
        if self.build.project:
            return self.top / (self.build.tree_at or "patchkit-source")
        return self.top

    @property
    def binaries(self) -> Path:
        return self.kept_binaries or self.folder / "bin"

    @property
    def compile_commands(self) -> Path:
        return self.folder / "compile_commands.json"

    @property
    def configure_log(self) -> Path:
        return self.folder / "configure.log"

    @property
    def log(self) -> Path:
        return self.folder / "build.log"

    def tools(self) -> list[str]:
        """The programs that have been built."""
        files = [path for path in self.binaries.glob("*") if path.is_file() and os.access(path, os.X_OK)]
        return sorted(path.name for path in files if ".so" not in path.suffixes)

    def command(
        self, argv: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> Command:
        """A build tool's command, in the toolchain and the build folder, with the compiler cache set up."""
        work = self.source.parent
        inherited_flags = self.toolchain.runner.environment().get("LDFLAGS", "")
        variables = {
            # The tree is no repository, and must not report the commit of one that lies around it.
            "GIT_CEILING_DIRECTORIES": str(work),
            "CCACHE_DIR": os.environ.get("CCACHE_DIR") or str(cache_root() / "ccache"),
            # With paths made relative, another work folder gets the same cache keys.
            "CCACHE_BASEDIR": str(work),
            "CCACHE_NOHASHDIR": "1",
            # RPATH, unlike RUNPATH, also finds what the ROCm libraries in a package need.
            "LDFLAGS": f"{inherited_flags} -Wl,--disable-new-dtags",
            **(env or {}),
        }
        command = self.toolchain.command(argv, cwd or self.folder, [work, cache_root()], variables)
        kept = {name: value for name, value in (command.env or {}).items() if name not in _NAME_ANOTHER_REPOSITORY}
        return replace(command, env=kept)
