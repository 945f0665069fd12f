"""Makes a Debian root with mmdebstrap."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from patchkit.events import Recorder
from patchkit.support import process
from patchkit.toolchain.providers.debian import apt, readiness

PACKAGES = (
    *("hipcc", "libamdhip64-dev", "libhipblas-dev", "librocblas-dev"),
    *("cmake", "ninja-build", "make", "ccache", "g++", "git"),
    *("python3", "python3-venv", "libpython3-dev"),  # for wheels, and their extension modules
)
# experimental is an overlay on sid, from which apt takes nothing unless told to. sid's own priority is 500.
_PREFER_EXPERIMENTAL = ("Package: src:roc* src:hip*", "Pin: release a=experimental", "Pin-Priority: 600")


def bootstrap(
    root: Path, suite: str, mirror: str, keyring: Path, recorder: Recorder, extra: Sequence[str] = ()
) -> None:
    root.mkdir()
    argv = ["mmdebstrap", "--variant=apt", f"--include={','.join([*PACKAGES, *extra])}", f"--keyring={keyring}"]
    argv += [f"--aptopt={option}" for option in apt.host_options()]
    suites = [suite]
    if suite == "experimental":
        suites = ["sid", suite]
        argv.append(
            f"--setup-hook=printf '%s\\n' {shlex.join(_PREFER_EXPERIMENTAL)} > \"$1/etc/apt/preferences.d/rocm\""
        )
    sources = [f"deb {mirror} {name} main" for name in suites]
    if readiness.is_root():
        # In a namespace of its own, so that a kill leaves no mount behind for the clean-up to walk into.
        argv = ["unshare", "--mount", *argv, "--mode=root", suites[0], str(root), *sources]
    else:
        # Passing the root through tar makes its files the user's own, so the user can delete them.
        script = 'set -o pipefail; "${@:2}" | tar -x -C "$1" --exclude="./dev/*" --no-same-owner'
        argv += ["--mode=unshare", "--format=tar", suites[0], "-", *sources]
        argv = ["bash", "-c", script, "bash", str(root), *argv]
    environment = os.environ | {"LC_ALL": "C", "TMPDIR": str(readiness.scratch_folder())}

    def tell(line: str) -> None:
        if line.startswith("I: ") and "--setup-hook" not in line:
            recorder.info(line.removeprefix("I: "))
        else:
            recorder.output(line)

    result = process.run(process.Command(argv, Path("/"), environment), on_line=tell)
    if not result.ok:
        raise apt.failure("mmdebstrap", result, suite)
    for may_hold_credentials in ("etc/apt/sources.list", "etc/apt/apt.conf.d/99mmdebstrap"):
        (root / may_hold_credentials).unlink(missing_ok=True)
    for name in ("hosts", "resolv.conf"):
        if not os.path.lexists(root / "etc" / name):
            (root / "etc" / name).touch()  # a place to mount the host's on
