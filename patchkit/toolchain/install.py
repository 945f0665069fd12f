"""Decides which toolchain to install, if any could help, and has its provider install it."""

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.ggml.gpus import processor
from patchkit.support.wording import listed
from patchkit.toolchain.discover import unserved, version_fault
from patchkit.toolchain.kernel_data import lacking_data, override_cure
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.providers import Offer, Provider, Request, amd
from patchkit.toolchain.providers.debian import provider as debian
from patchkit.toolchain.select import with_hint
from patchkit.toolchain.store import Vendor, record_of

PROVIDERS: dict[Vendor, Provider] = {Vendor.DEBIAN: debian, Vendor.AMD: amd}
"""In the order in which they are asked."""


def install(request: Request, recorder: Recorder, at_hand: Toolchain | None = None) -> Toolchain:
    """`at_hand` fits the request's range. It is kept unless another has kernel data for more of the targets."""
    if at_hand is None:
        offer = _best_offer(request, recorder, None)
        _require_some_data(offer, request)
        return PROVIDERS[offer.vendor].install(offer, request, recorder)
    lacking = unserved(at_hand, request.gpu_targets)
    if not lacking:
        return at_hand
    recorder.info(f"ROCm {at_hand.rocm} has no kernel data for {listed(lacking)}; looking for one that has")
    try:
        offer = _best_offer(request, recorder, at_hand)
    except ToolchainError as error:
        recorder.warning(with_hint(error))
        return at_hand
    if len(lacking_data(request.gpu_targets, offer.served)) >= len(lacking):
        recorder.notice(f"no available toolchain has more kernel data than ROCm {at_hand.rocm}, so none is installed")
        return at_hand
    return PROVIDERS[offer.vendor].install(offer, request, recorder)


def _require_some_data(offer: Offer, request: Request) -> None:
    lacking = lacking_data(request.gpu_targets, offer.served)
    if request.needs_kernel_data and lacking and set(lacking) == set(map(processor, request.gpu_targets)):
        ways = [
            override_cure(lacking[0], offer.served),
            "To build anyway, first run `patchkit toolchain install`.",
        ]
        raise ToolchainError(
            f"no available toolchain has kernel data for {listed(lacking)}, so none is installed",
            " ".join(ways).strip(),
        )


def _best_offer(request: Request, recorder: Recorder, at_hand: Toolchain | None) -> Offer:
    """The one with the most kernel data. Once an offer has all of it, no further provider is asked."""
    record = at_hand and record_of(at_hand)
    vendors = [vendor for vendor in PROVIDERS if request.vendor in (None, vendor)]
    if record:
        # Adding kernel data to the wheels at hand costs less than a second toolchain.
        vendors.sort(key=lambda vendor: vendor is not record.vendor)

    def shortfall(offer: Offer) -> tuple[int, bool]:
        return len(lacking_data(request.gpu_targets, offer.served)), bool(record and offer.rocm != record.rocm)

    fitting: list[Offer] = []
    failures: list[ToolchainError] = []
    for vendor in vendors:
        try:
            fitting += _fitting_offers(vendor, request)
        except ToolchainError as error:
            failures.append(error)
        if any(not lacking_data(request.gpu_targets, offer.served) for offer in fitting):
            break
    if not fitting:
        first, *others = failures
        raise ToolchainError(first.message, first.hint, "\n".join([first.detail, *map(with_hint, others)]).strip())
    for failure in failures:
        recorder.notice(f"passed over: {with_hint(failure)}")
    return min(fitting, key=shortfall)


def _fitting_offers(vendor: Vendor, request: Request) -> list[Offer]:
    offers = PROVIDERS[vendor].offers(request)
    fitting = [offer for offer in offers if not version_fault(offer.rocm, request.rocm)]
    if not fitting:
        versions = list(dict.fromkeys(offer.rocm for offer in offers))
        raise ToolchainError(
            f"no ROCm from {vendor} fits {request.rocm or 'ggml'}; it has {listed(versions) or 'none'}",
            "Change --rocm, or `rocm` in the recipe.",
        )
    return fitting
