"""Installs and lists toolchains."""

import re
from collections.abc import Sequence
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.events import Listener, recording
from patchkit.project.options import Options, StrPath, flag_setting
from patchkit.results import Report
from patchkit.support.files import folder_size
from patchkit.toolchain.cards import present_targets
from patchkit.toolchain.discover import candidates, ranked, unfitness, unserved
from patchkit.toolchain.install import install
from patchkit.toolchain.kernel_data import toolchain_targets
from patchkit.toolchain.model import DISTRIBUTION_PREFIX, Toolchain, require_supported_machine
from patchkit.toolchain.probe import TRIAL_TARGET, proven_compiler
from patchkit.toolchain.providers import Request
from patchkit.toolchain.providers.debian.bootstrap import PACKAGES
from patchkit.toolchain.store import Vendor, folder_of, installed_packages, stored_toolchains


def install_toolchain(
    mirror: str | None = None,
    keyring: StrPath | None = None,
    *,
    rocm: str | None = None,
    vendor: str | None = None,
    gpu_targets: Sequence[str] = (),
    listener: Listener | None = None,
) -> Report:
    """Install a ROCm into the cache, unless one there fits. `vendor` is "debian" or "amd"."""
    with recording(listener) as recorder, recorder.stage("toolchain"):
        require_supported_machine()
        request = _request(mirror, keyring, vendor, Options(rocm=rocm, gpu_targets=gpu_targets))
        fitting = [found for found in stored_toolchains(request.vendor) if not unfitness(found, request.rocm)]
        at_hand = None
        if fitting:
            at_hand = ranked(fitting, request.gpu_targets)[0]
        toolchain = install(request, recorder, at_hand)
        proven_compiler(toolchain, (TRIAL_TARGET,))
        if lacking := unserved(toolchain, request.gpu_targets):
            recorder.warning(f"its rocBLAS has no kernel data for {', '.join(lacking)}")
        packages = installed_packages(toolchain)
        if toolchain.root:
            packages = {name: packages[name] for name in PACKAGES if name in packages}  # the rest is Debian's base
        recorder.report.toolchain = packages | toolchain.to_json()
        recorder.info(f"ready: {toolchain}")
        return recorder.report


def _request(mirror: str | None, keyring: StrPath | None, vendor: str | None, options: Options) -> Request:
    flags = flag_setting(options)
    if vendor and vendor not in list(Vendor):
        raise UsageError(f"--from: unknown source '{vendor}'", suggest(vendor, Vendor))
    if mirror and not re.fullmatch(r"(https?|file|copy)://\S+", mirror):
        raise UsageError(f"--mirror: '{mirror}' is not the address of a mirror", "Give an http or https URL.")
    if keyring and vendor == Vendor.AMD:
        raise UsageError("--keyring is for Debian's packages, and --from is amd", "Drop one of the two.")
    chosen = None
    if vendor or mirror or keyring:
        chosen = Vendor(vendor or Vendor.DEBIAN)
    return Request(
        rocm=flags.rocm or "",
        gpu_targets=flags.gpu_targets or present_targets(),
        vendor=chosen,
        mirror=mirror,
        keyring=Path(keyring) if keyring else None,
        needs_kernel_data=bool(flags.gpu_targets),
    )


def list_toolchains(*, listener: Listener | None = None) -> Report:
    """Fills `Report.toolchains`, in the order in which a build tries them. None is run, so one may be broken."""
    with recording(listener) as recorder:
        found = candidates(recorder)
        found += [stored for stored in stored_toolchains() if stored not in found]  # ROCM_PATH keeps them out of use
        for toolchain in found:
            served = sorted(toolchain_targets(toolchain), key=lambda chip: (len(chip), chip))
            size = _size(toolchain)
            recorder.report.toolchains.append({**toolchain.to_json(), "gpu_targets": served, "bytes": size})
            lines = [str(toolchain), f"  HIP {toolchain.hip}", f"  kernel data: {', '.join(served) or 'none'}"]
            if size is not None:
                lines[1] += f", {size / 1e9:.1f} GB"
            if fault := unfitness(toolchain, ""):
                lines.append(f"  unfit: {fault}")
            recorder.info("\n".join(lines))
        if not found:
            recorder.info("none was found. `patchkit toolchain install` fetches one.")
        return recorder.report


def _size(toolchain: Toolchain) -> int | None:
    """None for the distribution's, which shares /usr with everything else."""
    folder = folder_of(toolchain) or toolchain.location
    if folder == Path(DISTRIBUTION_PREFIX):
        return None
    return folder_size(folder)
