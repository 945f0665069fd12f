"""The cases that a build has passed, so that the next build can be held to them."""

from dataclasses import dataclass, field
from pathlib import Path

from patchkit.simulator.store import content_hash
from patchkit.support.cache import digest
from patchkit.support.records import read_cached, write_record

_FILE = "patchkit-cases.json"
_KEY_LENGTH = 12  # there are ten thousand cases for each target


@dataclass
class History:
    before: frozenset[str] = frozenset()
    """What the build in use passed."""
    now: set[str] = field(default_factory=set)
    has_lapsed: bool = False
    """The build in use was tested by another patchkit, whose cases or simulator were not these."""

    def note_pass(self, trial: str) -> None:
        self.now.add(_key(trial))

    def passed_before(self, trial: str) -> bool:
        return _key(trial) in self.before


@dataclass(frozen=True)
class _Stored:
    version: str
    passed: list[str]


def read_history(folder: Path) -> History:
    stored = read_cached(folder / _FILE, _Stored)
    if stored is None:
        return History()
    if stored.version != _version():
        return History(has_lapsed=bool(stored.passed))
    return History(frozenset(stored.passed))


def write_history(folder: Path, history: History) -> None:
    write_record(folder / _FILE, _Stored(_version(), sorted(history.now)))


def _key(trial: str) -> str:
    return digest(trial)[:_KEY_LENGTH]


def _version() -> str:
    package = Path(__file__).parent.parent
    return content_hash([*package.glob("smoke/operations/native/*"), *package.glob("simulator/native/*")])
