"""One build: what to build, with which compilers, and where."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.recipe.build import Build
from patchkit.support.cache import cache_root
from patchkit.support.process import Command
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.select import Compilers


@dataclass(frozen=True)
class BuildFolder:
    build: Build
    """Its `gpu_targets` are final."""
    compilers: Compilers
    source: Path
    folder: Path
    job_id: str = ""

    @property
    def toolchain(self) -> Toolchain:
        return self.compilers.toolchain

    @property
    def binaries(self) -> Path:
        return self.folder / "bin"

    @property
    def log(self) -> Path:
        return self.folder / "build.log"

    def command(self, argv: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Command:
        work = self.source.parent
        variables = {
            # The tree is no repository, and must not report the commit of one that lies around it.
            "GIT_CEILING_DIRECTORIES": str(work),
            "CCACHE_DIR": os.environ.get("CCACHE_DIR") or str(cache_root() / "ccache"),
            # With paths made relative, another work folder gets the same cache keys.
            "CCACHE_BASEDIR": str(work),
            "CCACHE_NOHASHDIR": "1",
            # RPATH, unlike RUNPATH, also finds what the ROCm libraries in a package need.
            "LDFLAGS": f"{'' if self.toolchain.root else os.environ.get('LDFLAGS', '')} -Wl,--disable-new-dtags",
            **(env or {}),
        }
        command = self.toolchain.command(argv, self.folder, [work, cache_root()], variables)
        inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        return Command(command.argv, command.cwd, {k: v for k, v in (command.env or {}).items() if k not in inherited})
