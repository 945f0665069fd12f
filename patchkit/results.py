"""What a command found. The command line's `--json` is `Report.to_json()`."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

SCHEMA = 1


class State(StrEnum):
    """The state of a hunk or a patch, worst first. The last four are a bump's."""

    STALE = "stale"
    AMBIGUOUS = "ambiguous"
    BLOCKED = "blocked"
    APPLIES = "applies"
    APPLIED = "applied"
    OBSOLETE = "obsolete"
    SKIPPED = "skipped"
    CONFLICT = "conflict"
    MERGED = "merged"
    CARRIED = "carried"
    RETIRED = "retired"

    @property
    def failed(self) -> bool:
        return self in (State.STALE, State.AMBIGUOUS, State.BLOCKED, State.CONFLICT)


def worst(states: list[State]) -> State:
    return min(states, key=list(State).index)


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class CheckKind(StrEnum):
    """What a check is about. Its `name` is for people."""

    OTHER = "other"
    JOB = "job"
    BINARIES = "binaries"
    CODE_OBJECT = "code-object"
    KERNEL_DATA = "kernel-data"
    LIBRARY = "library"
    LIBRARY_TYPE = "library-type"
    REFERENCE = "reference"
    QUANTIZE = "quantize"
    KV_CACHE = "kv-cache"
    SERVER = "server"
    COMMAND = "command"
    GPU_EXECUTION = "gpu-execution"
    GPU_AGREEMENT = "gpu-agreement"
    GPU_OPERATIONS = "gpu-operations"
    WHEEL = "wheel"
    COVERAGE = "coverage"
    LATENT = "latent"
    DEVICE_CODE = "device-code"
    WORSE = "worse"


@dataclass(frozen=True)
class HunkResult:
    file: str
    line: int
    state: State
    message: str = ""


@dataclass(frozen=True)
class PatchResult:
    name: str
    state: State
    hunks: tuple[HunkResult, ...] = ()
    message: str = ""
    job: str = ""


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    file: str
    line: int
    symbol: str
    message: str
    cure: str = ""
    job: str = ""
    is_new: bool | None = None
    """Whether the old pin, or the build in use, did not have it. None where that was not looked at."""


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str = ""
    job: str = ""
    kind: CheckKind = CheckKind.OTHER
    simulated: str = ""
    """The target that was simulated; empty on the CPU and on a real card."""
    is_remembered: bool = False
    """It was not repeated, since nothing that it ran has changed."""
    same_as: str = ""
    """The name of an earlier check that failed at the same line, or in the same operation."""


@dataclass
class Report:
    ok: bool = True
    error: str | None = None
    tree: str | None = None
    pin: str | None = None
    previous_pin: str | None = None
    patches: list[PatchResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    binaries: str | None = None
    packages: list[str] = field(default_factory=list)
    toolchain: dict[str, str] = field(default_factory=dict)
    compiler_cache: dict[str, int] = field(default_factory=dict)
    disk: list[dict[str, Any]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    upstream_commits: list[str] = field(default_factory=list)
    compare_url: str | None = None
    toolchains: list[dict[str, Any]] = field(default_factory=list)
    in_use: str | None = None
    """The folder of the binaries that `run` starts, where this command has chosen them."""
    status: list[dict[str, Any]] = field(default_factory=list)
    speeds: list[dict[str, Any]] = field(default_factory=list)
    first_bad_commit: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **asdict(self)}


def place(file: str, line: int) -> str:
    """Either may be unknown."""
    if file and line:
        return f"{file}:{line}"
    return file
