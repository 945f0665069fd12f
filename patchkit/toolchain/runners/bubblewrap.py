"""Runs commands in a private root. bubblewrap swaps the system's files; it is no barrier against the code inside."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.toolchain.hints import install_hint

_SYSTEM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
_NOT_SHARED = ("usr", "etc", "dev", "opt", "host", *_SYSTEM_FOLDERS)
_HOST_SETTINGS = ("resolv.conf", "hosts", "passwd", "group", "localtime")
_DEVICES = ("/dev/kfd", "/dev/dri", "/dev/dxg", "/dev/shm")
_WORK_PLACES = (Path("/usr/local"), Path("/usr/src"))
"""Below /usr, yet the user's: containers keep their work there."""
_HOST_VARIABLES = frozenset(
    "CC CXX CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH LD_PRELOAD "
    "CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_PREFIX_PATH PKG_CONFIG_PATH PYTHONHOME PYTHONPATH "
    "HIPCXX HIP_PATH HIP_CLANG_PATH HIP_DEVICE_LIB_PATH HIP_PLATFORM ROCM_PATH".split()
)
"""These would point the root's compiler at the host's files."""

# bubblewrap must outlive a Ctrl-C, or its child is killed before it can handle the signal.
_IGNORING_INTERRUPTS = ("/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh")
_HEEDING_INTERRUPTS = ("/bin/sh", "-c", 'exec env --default-signal=INT sh -c \'exec "$@"\' sh "$@"', "sh")


@dataclass(frozen=True)
class Bubblewrap:
    root: Path

    @property
    def python(self) -> str:
        return "python3"

    def on_host(self, path: Path) -> Path:
        if any(path.is_relative_to(f"/{name}") for name in ("usr", *_SYSTEM_FOLDERS)):
            inside = self.root / path.relative_to("/")
            if os.path.lexists(inside):
                return inside
        return path

    def which(self, tool: str) -> str | None:
        if os.path.lexists(self.root / "usr/bin" / tool):
            return os.path.join("/usr/bin", tool)
        return None

    def environment(self) -> dict[str, str]:
        variables = {name: value for name, value in os.environ.items() if name not in _HOST_VARIABLES}
        return variables | {"LANG": "C.UTF-8", "LC_ALL": "C.UTF-8"}  # the only locale that the root has

    def wrap(self, argv: list[str], cwd: Path, reach: Sequence[Path]) -> list[str]:
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            raise ToolchainError(
                "the private toolchain needs bubblewrap, which is not installed", install_hint(["bwrap"])
            )
        options = ["--die-with-parent", "--ro-bind", "/", "/host", "--dev", "/dev"]
        options += self._root_mounts()
        options += _host_mounts([cwd, *reach])
        options += ["--chdir", _seen_inside(cwd), "--setenv", "PATH", "/usr/bin:/usr/sbin"]
        return [*_IGNORING_INTERRUPTS, bwrap, *options, "--", *_HEEDING_INTERRUPTS, *argv]

    def _root_mounts(self) -> list[str]:
        options = []
        for name in _SYSTEM_FOLDERS:
            options += _mount("--ro-bind", self.root / name, Path("/", name))
        # /usr is put together piece by piece, so that a work folder such as /usr/src/app can be mounted in it.
        for child in (self.root / "usr").iterdir():
            target = Path("/usr", child.name)
            if target not in _WORK_PLACES:
                options += _mount("--ro-bind", child, target)
        options += _mount("--ro-bind", self.root / "etc", Path("/etc"))
        for name in _HOST_SETTINGS:
            own = self.root / "etc" / name
            if own.is_file() and not own.is_symlink():
                options += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        return options


def _host_mounts(needed: Sequence[Path]) -> list[str]:
    shared = [child for child in Path("/").iterdir() if child.name not in _NOT_SHARED]
    # CMake and clang look in /opt/rocm unasked, and would mix that ROCm with the root's.
    shared += [child for child in Path("/opt").glob("*") if not child.name.startswith("rocm")]
    shared.append(Path("/usr/src"))
    options = []
    for folder in shared:
        options += _mount("--bind-try", folder, folder)
    for device in _DEVICES:
        options += ["--dev-bind-try", device, device]
    # /usr/local as a whole would bring the host's headers and libraries in.
    for folder in needed:
        if folder.is_relative_to("/usr/local") and folder.exists():
            options += _mount("--bind", folder, folder)
    return options


def _mount(kind: str, source: Path, target: Path) -> list[str]:
    if source.is_symlink():
        return ["--symlink", os.readlink(source), str(target)]
    if source.exists():
        return [kind, str(source), str(target)]
    return []


def _seen_inside(folder: Path) -> str:
    is_replaced = folder.is_relative_to("/usr") or folder.is_relative_to("/etc")
    if is_replaced and not any(folder.is_relative_to(place) for place in _WORK_PLACES):
        return f"/host{folder}"
    return str(folder)
