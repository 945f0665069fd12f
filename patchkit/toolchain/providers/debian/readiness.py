"""What a private Debian root needs from this machine, checked before anything is downloaded."""

import getpass
import os
import shutil
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.support import process
from patchkit.support.cache import cache_root
from patchkit.toolchain.hints import install_hint

DEFAULT_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
NEEDED_BYTES = 7 * 10**9
"""The largest root, with ROCm 6.4, and the packages that it is unpacked from."""
_COPY_BYTES = 5 * 10**9
"""Without root, the finished root is copied out of the scratch folder, so for a while there are two."""


@dataclass(frozen=True)
class Obstacle:
    problem: str
    cure: str

    def __str__(self) -> str:
        return f"{self.problem}. {self.cure}"


def is_root() -> bool:
    return os.geteuid() == 0


def _existing(path: Path) -> Path:
    while not path.exists():
        path = path.parent
    return path


def scratch_folder() -> Path:
    """Without root, the root is first made by a subordinate user id, which cannot enter a private home."""
    folders = [Path(tempfile.gettempdir()), Path("/var/tmp"), Path("/tmp")]
    usable = [folder for folder in folders if folder.is_dir() and folder.stat().st_mode & stat.S_IWOTH]
    return max(usable or folders[:1], key=lambda folder: shutil.disk_usage(folder).free)


def _disk() -> list[Obstacle]:
    cache = _existing(cache_root())
    needs = {cache: NEEDED_BYTES}
    if not is_root():
        scratch = scratch_folder()
        needs[scratch] = NEEDED_BYTES
        if scratch.stat().st_dev == cache.stat().st_dev:
            needs[scratch] += _COPY_BYTES
    found = []
    for folder, needed in needs.items():
        free = shutil.disk_usage(folder).free
        if free < needed:
            problem = f"{folder} has {free / 1e9:.1f} GB free, and installing needs {needed / 1e9:.0f} GB"
            found.append(Obstacle(problem, "Free some disk, or point PATCHKIT_CACHE and TMPDIR at a larger one."))
    return found


def _namespaces() -> list[Obstacle]:
    trial = process.run(process.Command(["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "true"]), timeout=30)
    if trial.ok:
        return []
    cure = (
        "In a container, run it with --privileged or use an image that has ROCm. On Ubuntu 24.04 or newer, run: "
        "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
    )
    return [Obstacle(f"bubblewrap cannot make a namespace: {trial.tail(1)}", cure)]


def _subordinate_ids() -> list[Obstacle]:
    user = getpass.getuser()
    for table in (Path("/etc/subuid"), Path("/etc/subgid")):
        owners = set()
        if table.exists():
            owners = {line.partition(":")[0] for line in table.read_text().splitlines()}
        if not owners & {user, str(os.getuid())}:
            cure = f"Run: sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 {user}"
            return [Obstacle(f"{user} has no subordinate ids in {table}", cure)]
    return []


def obstacles(keyring: Path = DEFAULT_KEYRING) -> list[Obstacle]:
    tools = ["mmdebstrap", "bwrap"]
    if not is_root():
        tools += ["newuidmap", "tar"]
    missing = [tool for tool in tools if not shutil.which(tool)]
    found = []
    if not keyring.exists() and keyring == DEFAULT_KEYRING:
        missing.append("keyring")
    elif not keyring.exists():
        found.append(Obstacle(f"the keyring {keyring} does not exist", "Correct --keyring."))
    if missing:
        found.append(Obstacle(f"not installed: {', '.join(missing)}", install_hint(missing)))
    if "bwrap" not in missing:
        found += _namespaces()
    found += _disk()
    if not is_root():
        found += _subordinate_ids()
    return found


def require_ready(keyring: Path) -> None:
    if found := obstacles(keyring):
        first, *others = found
        raise ToolchainError(
            f"the toolchain cannot be installed: {first.problem}", first.cure, "\n".join(map(str, others))
        )
