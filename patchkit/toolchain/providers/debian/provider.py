"""Finds the suite that has the wanted ROCm, and installs it."""

import re
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.support.cache import digest, ensure_entry
from patchkit.support.records import read_cached, write_record
from patchkit.support.versions import in_range
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.providers import Offer, Request
from patchkit.toolchain.providers.debian import apt, readiness
from patchkit.toolchain.providers.debian.bootstrap import bootstrap
from patchkit.toolchain.store import (
    RECORD,
    Record,
    Vendor,
    as_toolchain,
    lacking_packages,
    stored_toolchains,
    toolchains_folder,
)
from patchkit.toolchain.versions import minor_version, numbers

SUITES = ("forky", "sid", "experimental")
"""The steadiest first. forky is the first release whose ROCm is new enough for ggml."""
DEFAULT_ROCM = "7"
"""What forks assume, and the first with kernel data for Strix Halo, the RX 9000 cards and the MI300."""
_HIP_PACKAGE = "libamdhip64-dev"


def offers(request: Request) -> list[Offer]:
    readiness.require_ready(_keyring(request))
    mirror = request.mirror or apt.host_mirror()
    found = []
    failures = []
    for suite in SUITES:
        try:
            offer = _offer_in(suite, apt.package_list(mirror, suite))
        except ToolchainError as error:
            failures.append(error)
            continue
        if offer:
            found.append(offer)
    if failures and not found:
        raise failures[0]
    # The sort is stable, so of two suites with one version the steadier stays in front.
    return sorted(found, key=_preference, reverse=True)


def _preference(offer: Offer) -> tuple[bool, list[int]]:
    return in_range(offer.rocm, DEFAULT_ROCM), numbers(minor_version(offer.rocm))


def _keyring(request: Request) -> Path:
    return (request.keyring or readiness.DEFAULT_KEYRING).absolute()


def _upstream_version(version: str) -> str:
    return re.sub(r"^\d+:|[-+~].*", "", version)


def _offer_in(suite: str, package_list: str) -> Offer | None:
    """Debian's rocBLAS package names the chips that it has kernel data for."""
    hip = apt.read_fields(package_list, _HIP_PACKAGE, "Version")
    chips = apt.read_fields(package_list, r"librocblas\d+", "X-ROCm-GPU-Architecture")
    if not hip or not apt.read_fields(package_list, "libhipblas-dev", "Version"):
        return None
    rocm = max(map(_upstream_version, hip.values()), key=numbers)
    served: list[str] = []
    if chips:
        served = chips[max(chips, key=numbers)].split()
    return Offer(Vendor.DEBIAN, rocm, frozenset(served), suite)


def install(offer: Offer, request: Request, recorder: Recorder) -> Toolchain:
    for toolchain in stored_toolchains(Vendor.DEBIAN):
        if toolchain.rocm == offer.rocm and not lacking_packages(toolchain, request.packages):
            return toolchain
    entry = toolchains_folder() / f"debian-{offer.rocm}"
    if request.packages:  # a root of its own, since builds that are in use run in the first
        entry = entry.with_name(f"{entry.name}-{digest(request.packages)[:8]}")

    def fill(folder: Path) -> None:
        recorder.info(f"installing ROCm {offer.rocm} from Debian {offer.channel} into {entry} (a few minutes)")
        root = folder / "root"
        mirror = request.mirror or apt.host_mirror()
        bootstrap(root, offer.channel, mirror, _keyring(request), recorder, request.packages)
        status = (root / "var/lib/dpkg/status").read_text(errors="replace")
        packages = dict.fromkeys(request.packages, "virtual") | apt.read_fields(status, r"\S+", "Version")
        rocm = _upstream_version(packages[_HIP_PACKAGE])
        if minor_version(rocm) != minor_version(offer.rocm):
            raise ToolchainError(
                f"apt installed ROCm {rocm}, not {offer.rocm}",
                f"Debian {offer.channel} is in the middle of a ROCm upgrade. Try again later, or use --from amd.",
            )
        write_record(folder / RECORD, Record(rocm, packages, Vendor.DEBIAN, offer.channel))

    record = read_cached(ensure_entry(entry, fill, recorder) / RECORD, Record)
    if record is None:
        raise ToolchainError(f"the toolchain in {entry} is damaged", "Delete that folder, then run it again.")
    return as_toolchain(entry, record)
