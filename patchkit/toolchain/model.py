"""A ROCm, or this machine's plain compilers, and the way to run commands with it."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.support.process import Command
from patchkit.toolchain.runners import Runner
from patchkit.toolchain.runners.bubblewrap import Bubblewrap
from patchkit.toolchain.runners.host import Host
from patchkit.toolchain.versions import hip_version

OLDEST_ROCM = "6.1"
"""ggml's CMake files refuse anything older."""
DISTRIBUTION_PREFIX = "/usr"


@dataclass(frozen=True)
class Toolchain:
    origin: str = field(default="this machine", compare=False)
    """How it was found, for the output."""
    rocm: str = ""
    """The release, such as 7.11.0. Empty where there is no ROCm."""
    prefix: str = ""
    """ROCm's folder, as the tools see it."""
    root: Path | None = None
    """The private root that the tools run in, if they do."""
    hip: str = field(default="", compare=False)
    """HIP's own version, with its build number. ROCm 7.11 holds HIP 7.2."""
    gpu_compiler: str = field(default="", compare=False)
    """clang or nvcc, once the toolchain has been chosen for a build."""

    def __str__(self) -> str:
        if not self.rocm:
            return self.origin
        return f"ROCm {self.rocm} in {self.location} ({self.origin})"

    @property
    def location(self) -> Path:
        return self.root or Path(self.prefix)

    @property
    def runner(self) -> Runner:
        if self.root:
            return Bubblewrap(self.root)
        return Host()

    @property
    def python(self) -> str:
        return self.runner.python

    def on_host(self, path: str | Path) -> Path:
        """Where patchkit itself finds a file that the tools see at `path`."""
        return self.runner.on_host(Path(path))

    def rocm_file(self, name: str) -> Path:
        """Where patchkit itself finds one of ROCm's files. Unlike `on_host`, it never falls back on the host's."""
        if self.root:
            return self.root / self.prefix.lstrip("/") / name
        return Path(self.prefix, name)

    def which(self, tool: str) -> str | None:
        return self.runner.which(tool)

    def command(
        self,
        argv: Sequence[str | Path],
        cwd: Path,
        reach: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
    ) -> Command:
        """`reach` names folders that the tool needs, in case they lie where a private root has its own."""
        variables = self.runner.environment()
        if self.prefix == DISTRIBUTION_PREFIX:
            variables.pop("ROCM_PATH", None)  # it would hide the device library, which distributions keep with clang
        elif self.prefix:
            variables["ROCM_PATH"] = self.prefix
        variables.update(env or {})
        return Command(self.runner.wrap([str(word) for word in argv], cwd, reach), cwd, variables)

    def to_json(self) -> dict[str, str]:
        return {
            "origin": self.origin,
            "rocm": self.rocm,
            "hip": self.hip,
            "prefix": self.prefix,
            "root": str(self.root or ""),
        }

    @classmethod
    def from_json(cls, record: Mapping[str, str]) -> "Toolchain":
        root = None
        if record.get("root"):
            root = Path(record["root"])
        return cls(
            record.get("origin", ""), record.get("rocm", ""), record.get("prefix", ""), root, record.get("hip", "")
        )

    def hip_now(self) -> str:
        """The version of HIP that is in its folder today. Empty where there is none."""
        return hip_version(self.rocm_file("")) if self.rocm else ""

    def require_present(self) -> None:
        """For one that an earlier run chose."""
        if self.rocm and not self.location.is_dir():
            raise ToolchainError(
                f"the toolchain in {self.location} is gone", "Build again with `patchkit apply --install-toolchain`."
            )


def require_supported_machine() -> None:
    if not sys.platform.startswith("linux") or platform.machine() != "x86_64":
        raise ToolchainError(
            f"building needs x86-64 Linux, and this is {platform.machine()} {platform.system()}",
            "`apply --until scan`, `check`, `patch`, `bump` and `export` work here.",
        )
