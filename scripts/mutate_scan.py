"""Seeded faults in the real tree, with the real toolchain as the judge of the scan.

Usage: mutate_scan.py COUNT BUILD_FOLDER, where BUILD_FOLDER is a finished hipblas build of the pinned release:
its objects tell whether a dropped instance is needed. Other cases are judged by the compiler's front end.
"""

import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from releases import folder_of, release

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.configure import configure
from patchkit.build.folder import BuildFolder
from patchkit.build.frontend import front_end_flags, side_flags
from patchkit.events import Recorder
from patchkit.faults.detection import detect
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import Layout
from patchkit.ggml.predefined import HOST
from patchkit.ggml.setting import Setting
from patchkit.recipe.build import Build
from patchkit.source.snapshot import Snapshot
from patchkit.support import process
from patchkit.support.trees import Overlay
from patchkit.toolchain.select import select

CUDA, HIP_LIST = "ggml/src/ggml-cuda", "ggml/src/ggml-hip/CMakeLists.txt"
SHIM, TARGET = f"{CUDA}/vendors/hip.h", "gfx1100"
CALLS = (
    "cudaDeviceReset()",
    "cudaProfilerStart()",
    "cudaStreamQuery(0)",
    "cuCtxSynchronize()",
    "cudaCtxResetPersistingL2Cache()",
)
DEAD = (
    "#if 0\n{}\n#endif",
    "#ifndef GGML_USE_HIP\n{}\n#endif",
    "#if CUDART_VERSION >= 11000\n{}\n#endif",
    "// {}",
    "/* {} */",
    "#ifdef GGML_USE_MUSA\n{}\n#endif",
)


@dataclass(frozen=True)
class Case:
    kind: str
    subject: str
    path: str
    text: str


@dataclass(frozen=True)
class Outcome:
    breaks: bool
    found: bool


def cases(
    tree: Snapshot, count: int, kinds: tuple[str, ...] = ("alias", "alias", "instance", "live", "dead")
) -> Iterator[Case]:
    chooser = random.Random(5)
    sources = [path for path in tree.paths(CUDA) if path.endswith(".cu") and path.count("/") == 3]
    code = "".join(tree.read(path).text for path in sources) + tree.read(f"{CUDA}/common.cuh").text
    shim, hip_list = tree.read(SHIM).text, tree.read(HIP_LIST).text
    aliases = sorted(
        {
            name
            for name in re.findall(r"#define ((?:cu|CU|__shfl|__a|__trap)\w*)", shim)
            if re.search(rf"\b{name}\b", code)
        }
    )
    instances = sorted(
        path for path in HipView(tree, Layout("ggml/src"), Setting()).sources if "template-instances" in path
    )
    for pool in (aliases, instances):
        chooser.shuffle(pool)
    for number in range(count):
        kind = kinds[number % len(kinds)]
        if kind == "alias":
            name = aliases.pop()
            yield Case(kind, name, SHIM, re.sub(rf"(?m)^#define {name}\b.*\n", "", shim))
        elif kind == "instance":
            # The list is written out without it, as in a fork that forgot one.
            dropped, start, end = (
                instances.pop(),
                hip_list.index("file(GLOB   SRCS"),
                hip_list.index("ggml_cuda_fattn_vec_instances"),
            )
            kept = [
                p
                for p in HipView(tree, Layout("ggml/src"), Setting()).sources
                if "template-instances" in p and p != dropped
            ]
            listing = "".join(f'    "../{path.removeprefix("ggml/src/")}"\n' for path in kept)
            rest = hip_list[end:].replace("list(APPEND GGML_SOURCES_ROCM ${SRCS})", "", 1)
            yield Case(kind, dropped, HIP_LIST, f"{hip_list[:start]}list(APPEND GGML_SOURCES_ROCM\n{listing})\n{rest}")
        else:
            openings = [
                (p, found.end())
                for p in sources
                for found in re.finditer(r"(?m)^void \w+\(.*\) \{\n", tree.read(p).text)
            ]
            (path, at), call = chooser.choice(openings), f"(void) {chooser.choice(CALLS)};"
            text, added = tree.read(path).text, call if kind == "live" else chooser.choice(DEAD).format(call)
            yield Case(kind, f"{added!r} in {path}", path, f"{text[:at]}{added}\n{text[at:]}")


class Judge:
    def __init__(self, tree: Snapshot, work: Path, built: Path | None = None) -> None:
        self.tree, self.built = tree, built
        shutil.copytree(folder_of(tree), work / "src", symlinks=True)
        compilers = select("hipblas", "", (TARGET,), Recorder())
        self.job = BuildFolder(Build(gpu_targets=(TARGET,)), compilers, work / "src", work / "build")
        configure(self.job, Recorder())
        self.commands = {
            command.file.name: command for command in read_gpu_commands(work / "build/compile_commands.json")
        }

    def try_case(self, case: Case) -> Outcome:
        mutated = Overlay(self.tree, {case.path: self.tree.read(case.path).with_text(case.text)})
        view = HipView(mutated, Layout("ggml/src"), Setting("hipblas", self.job.toolchain.rocm, (TARGET,)))
        found = any(problem.is_error for _, problem in detect(view))
        return Outcome(self._is_needed(case.subject) if case.kind == "instance" else self._fails(case), found)

    def _fails(self, case: Case) -> bool:
        """Compiles only the sources that name what was mutated, and one for each header that does."""
        names = [Path(case.path).name]
        if case.kind == "alias":
            holders = [
                Path(p)
                for p in self.tree.paths(CUDA)
                if "vendors" not in p and re.search(rf"\b{case.subject}\b", self.tree.read(p).text)
            ]
            names = ["ggml-cuda.cu" if path.name == "common.cuh" else path.with_suffix(".cu").name for path in holders]
            names = [name if name in self.commands else "fattn.cu" for name in names]
        (self.job.source / case.path).write_text(case.text)
        try:
            commands = (self.commands[name] for name in dict.fromkeys(names))
            argvs = ([*front_end_flags(c), *side_flags(c, side), c.file] for c in commands for side in (HOST, TARGET))
            return any(not process.run(self.job.command(argv)).ok for argv in argvs)
        finally:
            (self.job.source / case.path).write_bytes(self.tree.read(case.path).data)

    @cached_property
    def _symbols(self) -> dict[str, tuple[set[str], set[str]]]:
        """What each object defines, and what it needs."""
        assert self.built
        tables = {}
        for path in self.built.rglob("*.cu.o"):
            rows = [
                line.split()[-2:] for line in process.run(process.Command(["nm", "-g", str(path)])).output.splitlines()
            ]
            tables[path.stem] = {row[1] for row in rows if row[0] != "U"}, {row[1] for row in rows if row[0] == "U"}
        return tables

    def _is_needed(self, source: str) -> bool:
        others = [table for name, table in self._symbols.items() if name != Path(source).name]
        only_here = self._symbols[Path(source).name][0].difference(*(defined for defined, _ in others))
        return any(only_here & needed for _, needed in others)


def main(count: int, built: Path) -> None:
    tree, tally = release(), Counter[tuple[str, Outcome]]()
    with tempfile.TemporaryDirectory() as work:
        judge = Judge(tree, Path(work), built)
        for case in cases(tree, count):
            outcome = judge.try_case(case)
            tally[case.kind, outcome] += 1
            if outcome.breaks != outcome.found:
                print("missed" if outcome.breaks else "FALSE ERROR", case.kind, case.subject, flush=True)
    for (kind, outcome), number in sorted(tally.items(), key=str):
        print(f"{number:4} {kind}: {outcome}")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
