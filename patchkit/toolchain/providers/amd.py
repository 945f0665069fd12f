"""AMD's own wheels. They run on the host, so they need neither root nor namespaces."""

import os
import platform
import shutil
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.support.cache import locked
from patchkit.support.records import read_cached, write_record
from patchkit.support.versions import in_range, is_version
from patchkit.toolchain.build_tools import can_complete, fetch_build_tools
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.kernel_data import lacking_data
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.pip import installed_wheels, pip_install, run_in
from patchkit.toolchain.providers import Offer, Request
from patchkit.toolchain.store import RECORD, Record, Vendor, as_toolchain, toolchains_folder
from patchkit.toolchain.versions import hip_version, numbers

INDEXES = ("https://stable.repo.amd.com/rocm/whl-next/", "https://repo.amd.com/rocm/whl-multi-arch/")
"""For ROCm 10, and for 7."""
INDEX_VARIABLE = "PATCHKIT_AMD_INDEX"
_OLDEST_GLIBC = "2.28"


def offers(request: Request) -> list[Offer]:
    """Newest first."""
    _check_machine()
    found: list[Offer] = []
    failures = []
    for index in _indexes(request):
        try:
            found += _offers_of(index, request)
        except ToolchainError as error:
            failures.append(error)
    if failures and not found:
        raise failures[0]
    return sorted(found, key=lambda offer: numbers(offer.rocm), reverse=True)


def _indexes(request: Request) -> list[str]:
    if request.mirror:
        return [request.mirror]
    return os.environ.get(INDEX_VARIABLE, "").split() or list(INDEXES)


def _check_machine() -> None:
    library, version = platform.libc_ver()
    if library != "glibc" or not in_range(version, f">={_OLDEST_GLIBC}"):
        raise ToolchainError(f"AMD's wheels need glibc {_OLDEST_GLIBC} or newer", "Use --from debian.")
    if not can_complete(Toolchain()):
        raise ToolchainError("AMD's wheels need a C++ compiler on this machine", install_hint(["c++"]))


def _offers_of(index: str, request: Request) -> list[Offer]:
    releases = _releases(index, "rocm")
    if not releases:
        raise ToolchainError(f"{index} has no release of ROCm", "Check the index's address.")
    # pip only warns of a `device-` extra that does not exist, so each chip's own wheel is looked up.
    by_chip = {chip: _releases(index, f"rocm-sdk-device-{chip}") for chip in lacking_data(request.gpu_targets, ())}
    found = []
    for release in releases:
        served = frozenset(chip for chip, versions in by_chip.items() if release in versions)
        found.append(Offer(Vendor.AMD, release, served, index))
    return found


def _releases(index: str, project: str) -> set[str]:
    """Without previews and nightly builds."""
    import pypi_simple

    from patchkit.source.download import NETWORK_ERRORS, TIMEOUT, network_failure, new_session

    try:
        with pypi_simple.PyPISimple(index, session=new_session(as_pip=True)) as client:
            page = client.get_project_page(project, timeout=TIMEOUT)
    except pypi_simple.NoSuchProjectError:
        return set()
    except (pypi_simple.UnsupportedContentTypeError, ValueError):
        raise ToolchainError(f"{index} is not a package index", "Check its address.") from None
    except NETWORK_ERRORS as error:
        # A storage bucket answers 403 for what it does not have.
        if project != "rocm" and getattr(getattr(error, "response", None), "status_code", None) == 403:
            return set()
        hint = f"Check the network, or name a copy of AMD's index in {INDEX_VARIABLE}."
        raise ToolchainError(network_failure(index, error).message, hint) from None
    return {file.version for file in page.packages if file.version and is_version(file.version) and not file.is_yanked}


def install(offer: Offer, request: Request, recorder: Recorder) -> Toolchain:
    """One environment for each release. It gains the kernel data of further chips as they are asked for."""
    folder = toolchains_folder() / f"amd-{offer.rocm}"
    with locked(folder, recorder):
        is_new = not (folder / RECORD).exists()
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)  # what a killed install has left
        elif not read_cached(folder / RECORD, Record):
            raise ToolchainError(f"the toolchain in {folder} is damaged", "Delete that folder, then run it again.")
        try:
            record = _fill(folder, offer, recorder)
            write_record(folder / RECORD, record)
        finally:
            if not (folder / RECORD).exists():
                shutil.rmtree(folder, ignore_errors=True)
    fetch_build_tools(recorder)
    return as_toolchain(folder, record)


def _fill(folder: Path, offer: Offer, recorder: Recorder) -> Record:
    extras = ["libraries", "devel", *(f"device-{chip}" for chip in sorted(offer.served))]
    requirement = f"rocm[{','.join(extras)}]=={offer.rocm}"
    recorder.info(f"installing {requirement} from {offer.channel} into {folder}")
    # PyPI's rocm* projects are placeholders, so no other source may be asked. Only a variable overrides what
    # pip's files say, and pip ignores an empty one.
    only_this_index = {
        "PIP_INDEX_URL": offer.channel,
        "PIP_EXTRA_INDEX_URL": offer.channel,
        "PIP_FIND_LINKS": str(folder / "include"),
        "PIP_NO_INDEX": "0",
    }
    pip_install(folder, [requirement], recorder, only_this_index)
    recorder.info("unpacking ROCm, which takes some minutes")
    run_in(folder, ["rocm-sdk", "init"], recorder)
    answer = run_in(folder, ["rocm-sdk", "path", "--root"], recorder)
    prefix = Path(answer.strip().rpartition("\n")[2]).resolve()
    if not prefix.is_relative_to(folder.resolve()) or not hip_version(prefix):
        raise ToolchainError(f"rocm-sdk names {prefix}, which is not the ROCm of these wheels", "Try --from debian.")
    return Record(offer.rocm, installed_wheels(folder), Vendor.AMD, prefix=str(prefix.relative_to(folder.resolve())))
