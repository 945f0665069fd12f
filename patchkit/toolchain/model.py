"""A place to run compilers in: this machine, or a private Debian root."""

import os
import platform
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.support.process import Command
from patchkit.toolchain.sandbox import enter

OLDEST_ROCM = "6.1"
# These would point a private root's compiler at the host's files.
_HOST_ONLY = (
    *(
        "CC",
        "CXX",
        "CPATH",
        "C_INCLUDE_PATH",
        "CPLUS_INCLUDE_PATH",
        "LIBRARY_PATH",
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
    ),
    *(
        "CFLAGS",
        "CXXFLAGS",
        "CPPFLAGS",
        "LDFLAGS",
        "CMAKE_PREFIX_PATH",
        "PKG_CONFIG_PATH",
        "PYTHONHOME",
        "PYTHONPATH",
    ),
    *("HIPCXX", "HIP_PATH", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH", "HIP_PLATFORM", "ROCM_PATH"),
)


@dataclass(frozen=True)
class Toolchain:
    origin: str = "this machine"
    rocm: str = ""
    prefix: str = ""
    """ROCm's folder, as the tools see it."""
    root: Path | None = None

    def __str__(self) -> str:
        return f"ROCm {self.rocm} in {self.root or self.prefix} ({self.origin})" if self.rocm else self.origin

    def on_host(self, path: str | Path) -> Path:
        """Where patchkit itself finds a file that the tools see at `path`."""
        is_own = self.root and Path(path).parts[1:2] in (("usr",), ("lib",), ("lib64",), ("bin",))
        inside = self.root / Path(path).relative_to("/") if self.root and is_own else None
        return inside if inside and os.path.lexists(inside) else Path(path)

    def which(self, tool: str) -> str | None:
        if self.root is None:
            return shutil.which(tool)
        return f"/usr/bin/{tool}" if os.path.lexists(self.root / "usr/bin" / tool) else None

    def command(
        self,
        argv: Sequence[str | Path],
        cwd: Path,
        reach: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
    ) -> Command:
        """`reach` names folders that the tool needs, in case they lie where a private root has its own."""
        words = [str(word) for word in argv]
        variables = {name: value for name, value in os.environ.items() if not (self.root and name in _HOST_ONLY)}
        if self.root:
            variables |= {"LANG": "C.UTF-8", "LC_ALL": "C.UTF-8"}
            words = enter(self.root, words, cwd, reach)
        if self.prefix == "/usr":
            variables.pop("ROCM_PATH", None)  # it would hide the device library, which distributions keep with clang
        elif self.prefix:
            variables["ROCM_PATH"] = self.prefix
        return Command(words, cwd, {**variables, **(env or {})})

    def to_json(self) -> dict[str, str]:
        return {"origin": self.origin, "rocm": self.rocm, "prefix": self.prefix, "root": str(self.root or "")}

    @classmethod
    def from_json(cls, record: Mapping[str, str]) -> "Toolchain":
        root = Path(record["root"]) if record["root"] else None
        if root and not root.is_dir():
            raise ToolchainError(f"the toolchain in {root} is gone", "Run `patchkit toolchain install`.")
        return cls(record["origin"], record["rocm"], record["prefix"], root)


def require_supported_machine() -> None:
    if not sys.platform.startswith("linux") or platform.machine() != "x86_64":
        raise ToolchainError(
            f"building needs x86-64 Linux, and this is {platform.machine()} {platform.system()}",
            "`apply --until scan`, `check`, `patch`, `bump` and `export` work here.",
        )
