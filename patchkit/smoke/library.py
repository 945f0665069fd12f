"""Asks the built ggml library for its types, and has it convert sample values to each and back."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from patchkit.results import CheckKind
from patchkit.smoke import library_probe
from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.ggml_types import VALUES, Conversion, Doubted, GgmlType, check_type
from patchkit.smoke.memory import Memory
from patchkit.smoke.programs import exports, is_library
from patchkit.smoke.startup import Startup
from patchkit.smoke.verdicts import Failed, Skipped, Verdicts
from patchkit.support import process

_SLOW_TYPES = "iq1"
"""Their tables take as long to set up as those of all the others."""


class Library:
    def __init__(self, binaries: Binaries, startup: Startup) -> None:
        self.path = _find_library(binaries, startup)
        self._binaries = binaries.on_cpu().finding(list(filter(is_library, startup.own)))
        self._scratch = binaries.scratch
        (self._scratch / "probe.py").write_bytes(Path(library_probe.__file__).read_bytes())
        (self._scratch / "values").write_bytes(VALUES.tobytes())
        self._ask("list")
        found = [GgmlType(**json.loads(file.read_text())) for file in self._scratch.glob("type-*.json")]
        self.types = {kind.id: kind for kind in sorted(found, key=lambda kind: kind.id)}
        if not self.quantized:
            raise Failed(f"{self.path.name} reports no quantization type")

    @property
    def quantized(self) -> list[GgmlType]:
        return [kind for kind in self.types.values() if kind.is_quantized]

    def convert(self, kinds: list[GgmlType]) -> None:
        self._ask("convert", *(str(kind.id) for kind in kinds))

    def check(self, kind: GgmlType) -> str:
        """After `convert`."""
        step = self._result("step", kind)
        if step is None:
            raise Failed("it was not converted")
        conversion = Conversion(step.decode(), self._result("packed", kind), self._result("unpacked", kind))
        return check_type(kind, conversion)

    def _ask(self, action: str, *type_ids: str) -> None:
        result = self._binaries.run([self._binaries.toolchain.python, "-I", "probe.py", action, self.path, *type_ids])
        if not result.ok:
            raise Failed(f"{self.path.name} could not be asked: {tool_failed('python', result)}; {result.tail(1)}")

    def _result(self, name: str, kind: GgmlType) -> bytes | None:
        try:
            return (self._scratch / f"{name}-{kind.id}").read_bytes()
        except FileNotFoundError:
            return None


def _find_library(binaries: Binaries, startup: Startup) -> Path:
    """Some projects link ggml into a library of their own."""
    libraries = [path for path in startup.own if is_library(path)]
    for path in sorted(libraries, key=lambda path: not path.name.startswith("libggml-base")):
        if exports(binaries.toolchain.on_host(path), "ggml_quantize_chunk"):
            return path
    raise Skipped("the binaries have no shared ggml library to ask")


@contextmanager
def checking_library(
    binaries: Binaries, startup: Startup, verdicts: Verdicts, memory: Memory, converts: bool = True
) -> Iterator[dict[int, GgmlType]]:
    """Yields the library's types. Converting takes seconds, so it goes on beside the block, and is judged after it."""
    with verdicts.check(CheckKind.LIBRARY, "library types") as outcome:
        library = Library(binaries, startup)
        outcome.detail = f"{library.path.name} has {len(library.types)} types"
    if not outcome.passed:
        yield {}
        return
    if not converts:
        yield library.types
        return
    pending = [kind for kind in library.quantized if not memory.has_passed(f"type {kind.name}")]
    slow = [kind for kind in pending if kind.name.startswith(_SLOW_TYPES)]
    others = [kind for kind in pending if kind not in slow]
    with ThreadPoolExecutor(2) as pool:
        conversions = [pool.submit(library.convert, kinds) for kinds in (slow, others)]
        try:
            yield library.types
            problems = [conversion.exception() for conversion in conversions]
        except BaseException:
            process.interrupt_all()
            raise
    for problem in filter(None, problems):
        with verdicts.check(CheckKind.LIBRARY, "library conversions"):
            raise problem
    doubted = []
    for kind in library.quantized:
        with verdicts.check(CheckKind.LIBRARY_TYPE, f"type {kind.name}") as outcome:
            try:
                memory.check(outcome, f"type {kind.name}", partial(library.check, kind))
            except Doubted:
                doubted.append(kind.name)
                raise
    if doubted:
        doubt = f"the library's internal decoder fails for {', '.join(doubted)}"
        verdicts.recorder.warning(f"{doubt}. Its matrix products may not use it: --types tests those.")
