"""What a kind of fault consists of, and what it finds and prescribes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from patchkit.results import Finding, Severity
from patchkit.support.wording import listed
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.splice import Splice

if TYPE_CHECKING:
    from patchkit.faults.messages import CompileError
    from patchkit.ggml.hipview import HipView
    from patchkit.ggml.seen import Place


class Proof(Enum):
    """What the compiler must do to confirm or clear a finding."""

    FRONT_END = auto()
    SYMBOLS = auto()
    """Compile the host side, and list what the objects define and lack."""
    GPU_CODE = auto()
    NONE = auto()
    """The code compiles either way."""


class Verdict(Enum):
    """The compiler's word on a finding of the text."""

    NOT_ASKED = auto()
    CONFIRMED = auto()
    CLEARED = auto()
    OPEN = auto()
    """It could not tell, as when another error stopped it first."""


@dataclass(frozen=True)
class Problem:
    """A finding, with what is needed to cure it."""

    finding: Finding
    places: tuple["Place", ...] = ()
    cause: str = ""
    """Problems of one kind and one cause are cured together, and shown together. By default it is the symbol."""
    error: "CompileError | None" = None
    """Set where the compiler found it."""
    suspect_macro: str = ""
    """Makes a warning an error, if defining this macro takes other errors away."""
    proof: Proof = Proof.FRONT_END
    names: tuple[str, ...] = ()
    """For a fault that only the linker minds: the functions that it would miss."""
    verdict: Verdict = Verdict.NOT_ASKED

    def with_severity(self, severity: Severity) -> "Problem":
        return replace(self, finding=replace(self.finding, severity=severity))

    @property
    def key(self) -> tuple[str, str]:
        return self.finding.kind, self.cause or self.finding.symbol

    @property
    def is_error(self) -> bool:
        return self.finding.severity == Severity.ERROR


@dataclass(frozen=True)
class Anchored:
    """An edit that finds its place by tokens, and so outlives changes around it. `action` is a rule's key."""

    file: str
    match: str
    action: str
    text: str = ""
    within: str | None = None
    count: int = 1


class Rewrite(NamedTuple):
    """An edit at offsets of the text that was scanned."""

    file: str
    splice: Splice


class Round(IntEnum):
    """Cures go in rounds, with a scan after each, since an earlier one can take away the need for a later one."""

    GUARDS = auto()
    FILES = auto()
    BRANCHES = auto()
    """These take code away from HIP."""
    NAMES = auto()


@dataclass(frozen=True)
class Cure:
    """It becomes a rule if it has `edits`, and a diff if it has `rewrites`."""

    name: str
    description: str
    needed_while: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    edits: tuple[Anchored, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    review: str = ""
    """Why a person should read it: it changes which code runs on the GPU."""
    exposes: str = ""
    """Text that HIP compiles only because of the cure. An error there counts against it."""
    round: Round = Round.NAMES
    aliases: tuple[str, ...] = ()
    """The names that it maps in the shim. A run of such cures becomes one patch."""


class Phase(Enum):
    BUILD = auto()
    RUN = auto()


@dataclass(frozen=True)
class Sign:
    """How a tool words a fault."""

    pattern: str
    cause: str
    """`{}` stands for the first group of the pattern that matched."""
    cure: str
    phase: Phase = Phase.BUILD
    accepts: Callable[[str], bool] = lambda symbol: True


class Condition(NamedTuple):
    """A key of `needed_while`, which may name things that the scan does not look for by itself."""

    key: str
    holds: Callable[["HipView", str], Liveness]


@dataclass(frozen=True)
class Fault:
    kind: str
    """Its label in findings and waivers."""
    summary: str
    remedy: str = ""
    """What `--fix` writes. With `summary`, it makes the fault's row in docs/scan.md."""
    find: Callable[["HipView"], Iterable[Problem]] | None = None
    """How text shows it."""
    signs: tuple[Sign, ...] = ()
    """How a compiler, the linker or the runtime words it."""
    explain: Callable[["HipView", "CompileError", "Place"], Problem | None] | None = None
    """Recognises a compiler's error by its place in the tree, where the wording does not tell."""
    cure: Callable[["HipView", list[Problem]], Iterable[Cure]] | None = None
    """Candidates for the problems of one cause, best first."""
    cures_warnings: bool = False
    is_advice: bool = False
    """It never stops a build, so no compiler can clear it."""
    is_of_ggml: bool = False
    """It is about ggml's back end, and is not looked for in a project's own targets."""
    condition: Condition | None = None


def is_suspect(problem: Problem) -> bool:
    """Whether the compiler could confirm it. A misspelt test of HIP is worth its warning, though it compiles."""
    is_harmless = bool(problem.suspect_macro) and not problem.is_error
    return problem.finding.severity != Severity.NOTE and problem.proof != Proof.NONE and not is_harmless


def places_of(problems: Iterable[Problem]) -> list["Place"]:
    return [place for problem in problems for place in problem.places]


def severity_if(is_sure: bool) -> Severity:
    if is_sure:
        return Severity.ERROR
    return Severity.WARNING


def problems_at(
    places: Iterable["Place"], kind: str, symbol: str, cause: str, cure: str, is_sure: bool = True
) -> list[Problem]:
    """One problem for each file. It is an error only if it is sure, and in code that is surely compiled."""
    by_file = defaultdict(list)
    for place in sorted(places, key=lambda place: (place.file.path, -place.liveness, place.offset)):
        by_file[place.file.path].append(place)
    problems = []
    for path, own in by_file.items():
        first, message = own[0], cause
        is_live = first.liveness == Liveness.LIVE
        if not is_live:
            message += ", in code that depends on the ROCm version, the GPU, an option or something unread"
        other_lines = sorted({place.line for place in own} - {first.line})
        if other_lines:
            message += f" (also on line {listed([str(line) for line in other_lines])})"
        finding = Finding(kind, severity_if(is_live and is_sure), path, first.line, symbol, message, cure)
        problems.append(Problem(finding, tuple(own)))
    return problems


def while_reported(kind: str, symbol: str = "") -> dict[str, tuple[str, ...]]:
    """The `needed_while` of a cure that is needed for as long as the scan reports this."""
    return {"fault": (f"{kind}/{symbol}".rstrip("/"),)}
