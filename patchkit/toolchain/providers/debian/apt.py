"""What the host's apt knows: its Debian mirror and download options, which mmdebstrap does not read."""

import lzma
import re
import tempfile
from pathlib import Path

from patchkit.errors import ToolchainError, raise_if_disk_full
from patchkit.support import process

DEFAULT_MIRROR = "http://deb.debian.org/debian"
_OWN_BUSINESS = re.compile(r"Acquire::(IndexTargets|Changelogs|cdrom|CompressionTypes|Languages|GzipIndexes|Snapshots)")
_LABELLED_DEBIAN = re.compile(r".* Debian")
_LOOKS_LIKE_DEBIAN = re.compile(r"\S+/debian/? (sid|unstable|testing|stable|bullseye|bookworm|trixie|forky|duke) .*")
_FAULTS = {
    r"NO_PUBKEY|Missing key|is not signed": (
        "this machine's Debian keyring cannot verify {suite}",
        "Install a newer debian-archive-keyring, or give one with --keyring.",
    ),
    r"does not have a Release file|404 +(File )?[Nn]ot [Ff]ound|File not found": (
        "the mirror has no Debian {suite}",
        "Give a Debian mirror with --mirror. An Ubuntu mirror does not work.",
    ),
    r"Could not (resolve|connect)|Temporary failure|Unable to connect|Connection (failed|refused)": (
        "the mirror cannot be reached",
        "Check the network, or give another with --mirror.",
    ),
    r"Unable to locate package|has no installation candidate": (
        "Debian {suite} lacks a package that was asked for",
        "Correct `packages` in the recipe.",
    ),
    r"[Uu]nmet dependencies": (
        "the packages in Debian {suite} do not fit together at present",
        "Try again later, or choose another toolchain with --rocm or --from.",
    ),
}


def host_mirror() -> str:
    """Debian's own where the host is no Debian."""
    listing = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE) $(LABEL)"]
    # Labels are known only after an `apt-get update`.
    for argv, pattern in ((listing, _LABELLED_DEBIAN), ([*listing, "--no-release-info"], _LOOKS_LIKE_DEBIAN)):
        for line in process.run(process.Command(argv), timeout=30).output.splitlines():
            # A snapshot or a CD holds one suite only.
            if pattern.fullmatch(line) and line.startswith("http") and "/archive/" not in line:
                return line.split()[0]
    return DEFAULT_MIRROR


def host_options() -> list[str]:
    """Proxies, certificates and time-outs, as lines of apt.conf."""
    dump = process.run(process.Command(["apt-config", "dump"]), timeout=30)
    lines = [line for line in dump.output.splitlines() if line.startswith("Acquire::") and not line.endswith('"";')]
    return [line for line in lines if not _OWN_BUSINESS.match(line)]


def package_list(mirror: str, suite: str) -> str:
    """Only to choose a suite by: its signature is checked when that suite is installed."""
    address = f"{mirror.rstrip('/')}/dists/{suite}/main/binary-amd64/Packages.xz"
    with tempfile.TemporaryDirectory(prefix="patchkit-") as folder:
        file = Path(folder, "Packages.xz")
        argv = ["env", "LC_ALL=C", "/usr/lib/apt/apt-helper", "-qq", "download-file", address, str(file)]
        result = process.run(process.Command(argv))
        if not result.ok:
            raise failure("apt", result, suite)
        try:
            return lzma.decompress(file.read_bytes()).decode(errors="replace")
        except (lzma.LZMAError, FileNotFoundError):
            raise ToolchainError(
                f"{address} is not a Debian package list", "Give a Debian mirror with --mirror."
            ) from None


def read_fields(control: str, package: str, field: str) -> dict[str, str]:
    """One field of each package whose name matches, from a list of packages or dpkg's status file."""
    return dict(re.findall(rf"(?m)^Package: ({package})\n(?:.+\n)*?(?i:{field}): (.+)", control))


def failure(tool: str, result: process.Completed, suite: str) -> ToolchainError:
    raise_if_disk_full(result.output)
    cause, hint = f"{tool} {result.ending}", "Run it again with -v to see all of its output."
    for sign, (known_cause, cure) in _FAULTS.items():
        if re.search(sign, result.output):
            cause, hint = known_cause.format(suite=suite), cure
            break
    return ToolchainError(f"the toolchain could not be installed: {cause}", hint, result.tail())
