"""Which tests run which line, and how long each takes. Lines go by their text, so edits elsewhere do no harm."""

import ast
import json
import re
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

import coverage

_DURATION = re.compile(r"(?m)^([\d.]+)s call +(.*)")
_FAILED = re.compile(r"(?m)^FAILED (\S+)")
# Coverage does not follow a script into its own process, so the tests of the function that starts it stand in.
_STARTED_BY = {"patchkit/smoke/library_probe.py": "patchkit/smoke/library.py convert "}


def line_keys(checkout: Path, path: str) -> dict[int, str]:
    text = (checkout / path).read_text()
    lines = text.splitlines()
    keys = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef):
            numbers = range(node.lineno, node.end_lineno + 1)
            keys |= {number: f"{path} {node.name} {lines[number - 1].strip()}" for number in numbers}
    return keys


class Reach:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "reach.json"
        stored = json.loads(self._file.read_text()) if self._file.exists() else {"seconds": {}, "tests": {}}
        self.seconds: dict[str, float] = stored["seconds"]
        self._tests = defaultdict(list, stored["tests"])

    def add(self, checkout: Path, output: str) -> None:
        """Takes a run's coverage data and output. A test that fails unmutated could not tell anything."""
        failed = tuple(_FAILED.findall(output))
        self.seconds |= {test: float(seconds) for seconds, test in _DURATION.findall(output)}
        self.seconds = {test: seconds for test, seconds in self.seconds.items() if not test.startswith(failed)}
        data = coverage.CoverageData(checkout / ".coverage")
        data.read()
        for file in data.measured_files():
            keys = line_keys(checkout, str(Path(file).relative_to(checkout)))
            for number, contexts in data.contexts_by_lineno(file).items():
                if key := keys.get(number):
                    self._tests[key] = sorted({*self._tests[key], *(name.rpartition("|")[0] for name in contexts)})
        self._file.write_text(json.dumps({"seconds": self.seconds, "tests": self._tests}))

    def tests_of(self, checkout: Path, path: str, line: int) -> list[str]:
        """Cheapest first, with a bonus for the package's own tests."""
        keys = line_keys(checkout, path)
        statements = [node for node in ast.walk(ast.parse((checkout / path).read_text())) if isinstance(node, ast.stmt)]
        start = max(node.lineno for node in statements if node.lineno <= line)
        tests = self._tests[keys[line]] or self._tests[keys[start]]
        if path in _STARTED_BY:
            tests = list(
                {test for key, found in self._tests.items() if key.startswith(_STARTED_BY[path]) for test in found}
            )
        elif tests == [""]:  # it runs on import
            tests = list({test for key in keys.values() for test in self._tests[key]})
        own = f"tests/{Path(path).parts[1]}/"
        known = [test for test in tests if test in self.seconds]
        return sorted(known, key=lambda test: (self._cost(test) * (1 if test.startswith(own) else 5), test))

    def _cost(self, test: str) -> float:
        """A file of slow tests has slow fixtures too, which a test's own time leaves out."""
        return self.seconds[test] + self._seconds_by_file[test.partition("::")[0]] / 20

    @cached_property
    def _seconds_by_file(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for test, seconds in self.seconds.items():
            totals[test.partition("::")[0]] += seconds
        return totals
