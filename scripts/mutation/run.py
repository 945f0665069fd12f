"""Plants one-line faults in a copy of the checkout, and runs the tests that reach each. Needs `.[mutation]`.

python scripts/mutation/run.py FOLDER cover [PYTEST ARGUMENT]...   # first; again for tests that are added
python scripts/mutation/run.py FOLDER draw SEED [--count 150] [--package merge] [--only NUMBER]...
python scripts/mutation/run.py FOLDER native
"""

import argparse
import os
import re
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import mutants
from reach import Reach

from patchkit.support import process

CHECKOUT = Path(__file__).parents[2]
NOT_COPIED = shutil.ignore_patterns(".venv", ".git", ".patchkit", ".*_cache", ".hypothesis")
MOST_BYTES = 10 << 30  # a mutant may loop and fill the memory
FAILED_TESTS, FAILED_IMPORT = 1, 4  # pytest's exit codes


def pytest_in(copy: Path, arguments: list[str]) -> process.Completed:
    env = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    argv = ["prlimit", f"--data={MOST_BYTES}", sys.executable, "-m", "pytest", f"--basetemp={copy}-tmp", *arguments]
    return process.run(process.Command(argv, copy, env))


def copy_of(checkout: Path, scratch: str | Path) -> Path:
    return shutil.copytree(checkout, Path(scratch, "checkout"), ignore=NOT_COPIED)


def cover(reach: Reach, copy: Path, arguments: list[str]) -> None:
    measured = [f"--cov=patchkit/{package}" for package in mutants.PACKAGES]
    flags = ["-n", "2", "--dist", "loadfile", "--cov-context=test", "--cov-report=", "--durations=0", "-vv"]
    output = pytest_in(copy, [*measured, *flags, *arguments]).output
    reach.add(copy, output)
    print(*re.findall(r"(?m)^(?:E  |FAILED|ERROR).*", output), output.splitlines()[-1], sep="\n")


def verdict(checkout: Path, mutant: mutants.Mutant, tests: list[str], seconds: float) -> str:
    if not tests:
        return "unreached"
    with TemporaryDirectory() as scratch:
        copy = copy_of(checkout, scratch)
        (copy / mutant.path).write_text(mutant.text)
        # Only a test's own body can hang for a mutant's sake: its fixtures may take minutes to build llama.cpp.
        limit = [f"--timeout={30 + 5 * seconds}", "-o", "timeout_func_only=true"]
        result = pytest_in(copy, ["-x", "-q", "--tb=no", *limit, *tests])
    if result.ok:
        return "survived"
    assert result.code in (FAILED_TESTS, FAILED_IMPORT), result.output
    assert "not found" not in result.output or result.code != FAILED_IMPORT, "a test is gone: run `cover` afresh"
    return "caught by a hang" if "Timeout" in result.output else "caught"


def judge(checkout: Path, reach: Reach, budget: float, numbered: tuple[int, mutants.Mutant]) -> str:
    number, mutant = numbered
    tests, seconds = ["tests/simulator"], 300.0
    if mutant.function:
        tests = reach.tests_of(checkout, mutant.path, mutant.line)
        spent = list(accumulate((reach.seconds[test] for test in tests), initial=0))
        tests = [test for test, before in zip(tests, spent, strict=False) if before <= budget]
        seconds = spent[len(tests)]
    outcome = verdict(checkout, mutant, tests, seconds)
    report = f"{number} {outcome} {mutant.path}:{mutant.line} {mutant.function}"
    if outcome != "caught":
        old, new = (text.splitlines()[mutant.line - 1] for text in ((checkout / mutant.path).read_text(), mutant.text))
        report += f"\n  - {old.strip()}\n  + {new.strip()}"
    print(report, flush=True)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("action", choices=["cover", "draw", "native"])
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--package", action="append")
    parser.add_argument("--only", type=int, action="append", help="the numbers of the sample's mutants to run")
    parser.add_argument("--budget", type=float, default=60, help="seconds of tests for one mutant")
    options, rest = parser.parse_known_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    reach = Reach(options.folder)
    with TemporaryDirectory() as scratch:
        checkout = copy_of(CHECKOUT, scratch)  # so that work can go on in the real one
        if options.action == "cover":
            cover(reach, checkout, rest)
            return
        if options.action == "native":
            sample = list(mutants.native(checkout))
        else:
            sample = mutants.draw(checkout, tuple(options.package or mutants.PACKAGES), int(rest[0]), options.count)
        chosen = [pair for pair in enumerate(sample) if not options.only or pair[0] in options.only]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            print(dict(Counter(pool.map(partial(judge, checkout, reach, options.budget), chosen))))


if __name__ == "__main__":
    main()
