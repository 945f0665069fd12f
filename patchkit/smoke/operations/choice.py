"""Chooses the few cases whose values are compared. Compiling a kernel costs more than running many cases."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from patchkit.simulator.catalogue import Symbol
from patchkit.smoke.operations.program import Record
from patchkit.syntax.c.calls import template_arguments

# In the units of a record's work. The simulator does about ten million in a second.
_LITTLE_WORK = 150_000
_MOST_WORK = 3_000_000
_MOST_WORK_ON_A_CARD = 30_000_000
# For each template. The large ones have hundreds of instances, in tens of sources that take seconds each.
_MOST_INSTANCES = 24
_MOST_SOURCES = 3
# The CPU sums attention to an F16 cache in 16 bits, and over more positions it is the side that is wrong.
_MOST_POSITIONS = 4096


@dataclass(frozen=True)
class Wishes:
    type_ids: Collection[int]
    """Each template runs with each of these types that it has."""
    suspects: Collection[int] = ()
    """Kernels to run besides."""
    is_thorough: bool = False


def choose_for_a_card(claimed: Sequence[Record]) -> list[Record]:
    """A card does not say what it launches, and is quick. So each pair of values of an operation's parameters runs.

    The time may run out. Each single value comes first, and then the operations that have the fewest pairs.
    """

    def singles(case: Record) -> list[Hashable]:
        return [(case.operation, value) for value in case.parameters.items()]

    def pairs(case: Record) -> list[Hashable]:
        values = [*case.parameters.items(), ("", "")]
        return [(case.operation, pair) for pair in itertools.combinations(values, 2)]

    chosen = _covering(_comparable(claimed, _MOST_WORK_ON_A_CARD), pairs)
    counts = Counter(case.operation for case in chosen)
    by_count = sorted(chosen, key=lambda case: counts[case.operation])
    return list(dict.fromkeys([*_covering(chosen, singles), *by_count]))


def choose_by_kernels(claimed: Sequence[Record], catalogue: Sequence[Symbol], wishes: Wishes) -> list[Record]:
    """First the kernels. Of the cases that need no others, all small ones run, and a large one for each new value."""
    most_work = _MOST_WORK_ON_A_CARD if wishes.is_thorough else _MOST_WORK
    cases = _comparable(claimed, most_work)
    cases += _only_ways(claimed, cases, catalogue)
    cheapest: dict[int, Record] = {}
    for case in cases:
        for kernel in case.launches:
            cheapest.setdefault(kernel, case)
    kernels = set(cheapest)
    if not wishes.is_thorough:
        kernels = _kernels(cheapest, catalogue, wishes)

    def features(case: Record) -> list[Hashable]:
        found: list[Hashable] = [(case.operation, value) for value in case.parameters.items()]
        for kernel, (threads, _) in case.launches.items():
            template = catalogue[kernel].template
            found += [(kernel, threads), *((template, case.operation, value) for value in case.parameters.items())]
        if case.work <= _LITTLE_WORK:
            found.append(case.number)  # many faults need two values at once, and such a case takes milliseconds
        return found

    return _covering([case for case in cases if kernels.issuperset(case.launches)], features)


def _comparable(claimed: Sequence[Record], most_work: float) -> list[Record]:
    """The cheapest come first."""
    small = [case for case in claimed if case.work <= most_work]
    return sorted(filter(_is_exact_on_the_cpu, small), key=lambda case: case.work)


def _is_exact_on_the_cpu(case: Record) -> bool:
    return case.parameters.get("type_v") != "f16" or int(case.parameters["positions"]) <= _MOST_POSITIONS


def _only_ways(claimed: Sequence[Record], small: list[Record], catalogue: Sequence[Symbol]) -> list[Record]:
    """Larger cases, for the templates that no small one launches."""
    reached = {catalogue[kernel].template for case in small for kernel in case.launches}
    found = []
    for case in _comparable(claimed, _MOST_WORK_ON_A_CARD):
        templates = {catalogue[kernel].template for kernel in case.launches}
        if not templates <= reached:
            reached |= templates
            found.append(case)
    return found


def _covering(cases: Iterable[Record], features: Callable[[Record], list[Hashable]]) -> list[Record]:
    chosen = []
    covered: set[Hashable] = set()
    for case in sorted(cases, key=lambda case: case.work):
        own = features(case)
        if not covered.issuperset(own):
            covered.update(own)
            chosen.append(case)
    return sorted(chosen, key=lambda case: case.number)


def _kernels(cheapest: Mapping[int, Record], catalogue: Sequence[Symbol], wishes: Wishes) -> set[int]:
    by_template = defaultdict(list)
    for kernel in cheapest:
        by_template[catalogue[kernel].template].append(kernel)
    chosen = [kernel for kernel in wishes.suspects if kernel in cheapest]
    for instances in by_template.values():
        chosen += _varied(instances, catalogue, wishes)
    return {kernel for wanted in chosen for kernel in cheapest[wanted].launches}


def _varied(instances: list[int], catalogue: Sequence[Symbol], wishes: Wishes) -> list[int]:
    """As many of the values of the template's arguments as its limits allow. `instances` come cheapest first."""
    wished = {f"(ggml_type){number}" for number in wishes.type_ids}
    arguments = {kernel: _arguments(catalogue[kernel], wished) for kernel in instances}
    missing = set().union(*arguments.values())
    chosen: list[int] = []
    sources: set[int] = set()

    def gain(kernel: int) -> tuple[int, bool, int]:
        new = arguments[kernel] & missing
        wishes_met = sum(value in wished for _, value in new)
        is_at_hand = id(catalogue[kernel].siblings) in sources
        if not wishes_met and (len(chosen) >= _MOST_INSTANCES or not (is_at_hand or len(sources) < _MOST_SOURCES)):
            return 0, False, 0
        return wishes_met, is_at_hand and bool(new), len(new)

    while any(gain(best := max(instances, key=gain))):
        chosen.append(best)
        sources.add(id(catalogue[best].siblings))
        missing -= arguments[best]
    return chosen


def _arguments(kernel: Symbol, wished: Collection[str]) -> set[tuple[Hashable, str]]:
    """With their positions. A kernel that is no template has its name."""
    text = re.sub(r"[;{]", " ", kernel.readable)
    values = template_arguments(text, len(kernel.template)) or [kernel.readable]
    # A type under test also meets each value of the first argument, which for attention is the size of a head.
    pairs = [(values[0], value) for value in values[1:] if value in wished]
    return {*enumerate(values), *pairs}
