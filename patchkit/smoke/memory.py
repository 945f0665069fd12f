"""Results that `verify` need not work out again, since nothing that they came from has changed.

A result belongs to the bytes of the host code, and to the sources of the kernels that it launched.
"""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from patchkit.simulator.findings import Findings
from patchkit.simulator.store import content_hash, store_folder
from patchkit.smoke.gpus import Gpu
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.verdicts import Outcome
from patchkit.support.cache import digest
from patchkit.support.records import read_cached, write_record

Value = TypeVar("Value")
_VARIABLE_NAME = re.compile(rb"\0([A-Z][A-Z0-9_]{3,})(?=\0)")


@dataclass(frozen=True)
class _Passed:
    detail: str
    runs: list[Findings]


@dataclass(frozen=True)
class Memory:
    key: str = ""
    """Without one, nothing is kept."""
    is_fresh: bool = False
    """Results are kept, and none is recalled."""

    def recall(self, name: str, shape: type[Value]) -> Value | None:
        if not self.key or self.is_fresh:
            return None
        return read_cached(self._file(name), shape)

    def keep(self, name: str, value: Any) -> None:
        if self.key:
            write_record(self._file(name), value)

    def has_passed(self, name: str) -> bool:
        """For a check that runs no kernel."""
        return self.recall(name, _Passed) is not None

    def check(self, outcome: Outcome, name: str, test: Callable[[], str], gpu: Gpu | None = None) -> None:
        """Only a pass is remembered. Anything else is tried again, and so explained afresh."""
        if gpu:
            name = f"{name} on {gpu.simulated}"
        passed = self.recall(name, _Passed)
        if passed and (gpu is None or gpu.recall(passed.runs)):
            outcome.detail = passed.detail
            outcome.is_remembered = True
            return
        earlier = len(gpu.runs) if gpu else 0
        outcome.detail = test()
        self.keep(name, _Passed(outcome.detail, gpu.runs[earlier:] if gpu else []))

    def _file(self, name: str) -> Path:
        return store_folder() / f"{digest(self.key, name, own_version())}.json"


def memory_of(request: SmokeRequest, files: Collection[Path]) -> Memory:
    """For checks that run the host code in `files`. Binaries that someone will use are always tested afresh."""
    if request.build_tools is None:
        return Memory()
    contents = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    toolchain = request.toolchain
    return Memory(digest(contents, settings(variable_names(files)), toolchain.rocm, toolchain.hip), request.is_fresh)


def variable_names(files: Iterable[Path]) -> list[str]:
    """Forks have switches of their own in the environment. Any that the binaries read is a string in them."""
    return sorted({name.decode() for path in files for name in _VARIABLE_NAME.findall(path.read_bytes())})


def settings(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in set(names).intersection(os.environ)}


@cache
def own_version() -> str:
    package = Path(__file__).parent.parent
    return content_hash(path for path in package.rglob("*") if path.suffix in (".py", ".cpp", ".h"))
