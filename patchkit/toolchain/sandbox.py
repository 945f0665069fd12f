"""Enters a private root with bubblewrap. It swaps the system's files; it is no barrier against the code inside."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.toolchain.packages import install_hint

_FROM_THE_ROOT = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
_NOT_SHARED = ("usr", "etc", "dev", "opt", "host", *_FROM_THE_ROOT)
_HOST_SETTINGS = ("resolv.conf", "hosts", "passwd", "group", "localtime")
_DEVICES = ("/dev/kfd", "/dev/dri", "/dev/dxg", "/dev/shm")


def enter(root: Path, argv: list[str], cwd: Path, reach: Sequence[Path]) -> list[str]:
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise ToolchainError("the private toolchain needs bubblewrap, which is not installed", install_hint(["bwrap"]))
    options = ["--die-with-parent", "--ro-bind", "/", "/host", "--dev", "/dev"]

    def bind(kind: str, source: Path, target: str | Path) -> None:
        if source.is_symlink():
            options.extend(["--symlink", os.readlink(source), str(target)])
        elif source.exists():
            options.extend([kind, str(source), str(target)])

    for name in _FROM_THE_ROOT:
        bind("--ro-bind", root / name, f"/{name}")
    # /usr is put together piece by piece, so that a work folder such as /usr/src/app can be mounted in it.
    for child in (root / "usr").iterdir():
        if child.name not in ("local", "src"):
            bind("--ro-bind", child, f"/usr/{child.name}")
    bind("--ro-bind", root / "etc", "/etc")
    for name in _HOST_SETTINGS:
        if (root / "etc" / name).is_file() and not (root / "etc" / name).is_symlink():
            options.extend(["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"])
    shared = [child for child in Path("/").iterdir() if child.name not in _NOT_SHARED]
    shared += [child for child in Path("/opt").glob("*") if not child.name.startswith("rocm")] + [Path("/usr/src")]
    for folder in shared:
        bind("--bind-try", folder, folder)
    for device in _DEVICES:
        options.extend(["--dev-bind-try", device, device])
    for folder in (cwd, *reach):
        if folder.is_relative_to("/usr/local") and folder.exists():
            bind("--bind", folder, folder)
    is_hidden = cwd.parts[1:2] in (("usr",), ("etc",)) and cwd.parts[2:3] not in (("local",), ("src",))
    options += ["--chdir", f"/host{cwd}" if is_hidden else str(cwd), "--setenv", "PATH", "/usr/bin:/usr/sbin"]
    # bubblewrap must outlive a Ctrl-C, or its child is killed before it can handle the signal.
    outlive = ["/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    return [
        *outlive,
        bwrap,
        *options,
        "--",
        "/bin/sh",
        "-c",
        'exec env --default-signal=INT sh -c \'exec "$@"\' sh "$@"',
        "sh",
        *argv,
    ]
