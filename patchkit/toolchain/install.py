"""Makes the private toolchain: a Debian root with ROCm, for machines that have none."""

import os
import re
from pathlib import Path

from patchkit.errors import ToolchainError, UsageError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.support import process
from patchkit.support.cache import cache_root, ensure_entry
from patchkit.support.files import read_json, write_json
from patchkit.toolchain import apt, readiness
from patchkit.toolchain.discover import PRIVATE, RECORD
from patchkit.toolchain.model import Toolchain, require_supported_machine
from patchkit.toolchain.probe import proven_compiler

SUITE = "forky"
"""The first Debian release whose ROCm is new enough for ggml."""
PACKAGES = (
    "hipcc",
    "libamdhip64-dev",
    "libhipblas-dev",
    "librocblas-dev",
    "cmake",
    "ninja-build",
    "ccache",
    "g++",
    "git",
    "python3",
)
_FAULTS = {
    r"NO_PUBKEY|Missing key|is not signed": (
        f"this machine's Debian keyring cannot verify {SUITE}",
        "Install a newer debian-archive-keyring, or give one with --keyring.",
    ),
    r"does not have a Release file|404 +Not Found": (
        f"the mirror has no Debian {SUITE}",
        "Give a Debian mirror with --mirror. An Ubuntu mirror will not do.",
    ),
    r"Could not (resolve|connect)|Temporary failure|Unable to connect|Connection (failed|refused)": (
        "the mirror cannot be reached",
        "Check the network, or give another with --mirror.",
    ),
}


def install(recorder: Recorder, mirror: str | None = None, keyring: Path | None = None) -> Toolchain:
    require_supported_machine()
    if mirror and not re.fullmatch(r"(https?|file|copy)://\S+", mirror):
        raise UsageError(f"--mirror: '{mirror}' is not the address of a mirror", "Give an http or https URL.")

    def fill(folder: Path) -> None:
        chosen_keyring = keyring.absolute() if keyring else readiness.DEFAULT_KEYRING
        if found := readiness.obstacles(chosen_keyring):
            others = "\n".join(f"{obstacle.problem}. {obstacle.cure}" for obstacle in found[1:])
            raise ToolchainError(f"the toolchain cannot be installed: {found[0].problem}", found[0].cure, others)
        recorder.info(f"installing ROCm from Debian {SUITE} into {entry} (5.1 GB; a few minutes)")
        _bootstrap(folder / "root", mirror or apt.host_mirror(), chosen_keyring, recorder)
        versions = _installed_versions(folder / "root")
        rocm = re.sub(r"^\d+:|[-+~].*", "", versions["libamdhip64-dev"])
        write_json(folder / RECORD, {"format": 1, "suite": SUITE, "rocm": rocm, "packages": versions})

    entry = cache_root() / "toolchains" / f"debian-{SUITE}"
    record = read_json(ensure_entry(entry, fill, recorder) / RECORD)
    if not record:
        raise ToolchainError(f"the toolchain in {entry} is damaged", "Delete that folder, then run it again.")
    toolchain = Toolchain(PRIVATE, record["rocm"], "/usr", entry / "root")
    proven_compiler(toolchain, ("gfx1100",))
    recorder.report.toolchain = toolchain.to_json() | {name: record["packages"][name] for name in PACKAGES}
    return toolchain


def _bootstrap(root: Path, mirror: str | None, keyring: Path, recorder: Recorder) -> None:
    root.mkdir()
    argv = ["mmdebstrap", "--variant=apt", f"--include={','.join(PACKAGES)}", f"--keyring={keyring}"]
    argv += [f"--aptopt={option}" for option in apt.host_options()]
    mirrors = [mirror] if mirror else []
    if readiness.is_root():
        # In a namespace of its own, so that a kill leaves no mount behind for the clean-up to walk into.
        argv = ["unshare", "--mount", *argv, "--mode=root", SUITE, str(root), *mirrors]
    else:
        # Passing the root through tar makes its files the user's own, so the user can delete them.
        script = 'set -o pipefail; "${@:2}" | tar -x -C "$1" --exclude="./dev/*" --no-same-owner'
        argv = ["bash", "-c", script, "bash", str(root), *argv, "--mode=unshare", "--format=tar", SUITE, "-", *mirrors]
    environment = os.environ | {"LC_ALL": "C", "TMPDIR": str(readiness.scratch_folder())}

    def tell(line: str) -> None:
        (recorder.info if line.startswith("I: ") else recorder.output)(line.removeprefix("I: "))

    result = process.run(process.Command(argv, Path("/"), environment), on_line=tell)
    if not result.ok:
        raise_if_disk_full(result.output)
        faults = (fault for sign, fault in _FAULTS.items() if re.search(sign, result.output))
        cause, hint = next(faults, (f"mmdebstrap {result.ending}", "Run it again with -v to see all of its output."))
        raise ToolchainError(f"the toolchain could not be installed: {cause}", hint, result.tail())
    for may_hold_credentials in ("etc/apt/sources.list", "etc/apt/apt.conf.d/99mmdebstrap"):
        (root / may_hold_credentials).unlink(missing_ok=True)
    for name in ("hosts", "resolv.conf"):
        if not os.path.lexists(root / "etc" / name):
            (root / "etc" / name).touch()  # a place to mount the host's on


def _installed_versions(root: Path) -> dict[str, str]:
    status = (root / "var/lib/dpkg/status").read_text(errors="replace")
    return dict(re.findall(r"(?m)^Package: (\S+)\n(?:.+\n)*?Version: (\S+)", status))
