"""What the private toolchain needs from this machine, checked before anything is downloaded."""

import getpass
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from patchkit.support import process
from patchkit.support.cache import cache_root
from patchkit.toolchain.packages import install_hint

DEFAULT_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
NEEDED_BYTES = 7 * 10**9
"""5.1 GB stay; the packages that they are unpacked from go again."""


class Obstacle(NamedTuple):
    problem: str
    cure: str


def is_root() -> bool:
    return os.geteuid() == 0


def _existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())


def scratch_folder() -> Path:
    """Without root, the root is first made by a subordinate user id, which cannot enter a private home."""
    folders = [Path(tempfile.gettempdir()), Path("/var/tmp"), Path("/tmp")]
    usable = [folder for folder in folders if folder.is_dir() and folder.stat().st_mode & 0o002]
    return max(usable or folders[:1], key=lambda folder: shutil.disk_usage(folder).free)


def _disk() -> list[Obstacle]:
    needs = {_existing(cache_root()): NEEDED_BYTES}
    if not is_root():
        is_same_disk = scratch_folder().stat().st_dev == _existing(cache_root()).stat().st_dev
        needs[scratch_folder()] = NEEDED_BYTES + 5 * 10**9 * is_same_disk
    return [
        Obstacle(
            f"{folder} has {free / 1e9:.1f} GB free, and the toolchain needs {needed / 1e9:.0f} GB while it installs",
            "Free some disk, or point PATCHKIT_CACHE and TMPDIR at a larger one.",
        )
        for folder, needed in needs.items()
        if (free := shutil.disk_usage(folder).free) < needed
    ]


def namespace_obstacle() -> Obstacle | None:
    trial = process.run(process.Command(["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "true"]), timeout=30)
    if trial.ok:
        return None
    return Obstacle(
        f"bubblewrap cannot make a namespace: {trial.tail(1)}",
        "In a container, run it with --privileged or use an image that has ROCm. On Ubuntu 24.04 or newer, run: "
        "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    )


def _subordinate_ids() -> list[Obstacle]:
    user = getpass.getuser()
    for table in (Path("/etc/subuid"), Path("/etc/subgid")):
        owners = {line.partition(":")[0] for line in table.read_text().splitlines()} if table.exists() else set()
        if not owners & {user, str(os.getuid())}:
            cure = f"Run: sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 {user}"
            return [Obstacle(f"{user} has no subordinate ids in {table}", cure)]
    return []


def obstacles(keyring: Path = DEFAULT_KEYRING) -> list[Obstacle]:
    tools = ["mmdebstrap", "bwrap", *([] if is_root() else ["newuidmap", "tar"])]
    missing = [tool for tool in tools if not shutil.which(tool)]
    found = []
    if not keyring.exists() and keyring == DEFAULT_KEYRING:
        missing.append("keyring")
    elif not keyring.exists():
        found.append(Obstacle(f"the keyring {keyring} does not exist", "Correct --keyring."))
    if missing:
        found.append(Obstacle(f"not installed: {', '.join(missing)}", install_hint(missing)))
    if "bwrap" not in missing and (namespace := namespace_obstacle()):
        found.append(namespace)
    return found + _disk() + ([] if is_root() else _subordinate_ids())
