"""Builds small HIP programs with the real compiler, and runs them on simulated cards."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from patchkit.events import Listener, Recorder
from patchkit.simulator.card import Card
from patchkit.simulator.findings import Findings
from patchkit.simulator.simulator import Simulator
from patchkit.support import process
from patchkit.toolchain.probe import proven_compiler

FIXTURES = Path(__file__).parent / "fixtures/simulator"
HIP_CMAKE = "ggml/src/ggml-hip/CMakeLists.txt"
CHECK_TOOL = """
add_executable(toy-check toy-check.cu)
set_source_files_properties(toy-check.cu PROPERTIES LANGUAGE HIP)
target_link_libraries(toy-check PRIVATE hip::host)
"""
SETTINGS = """
build: {gpu_targets: gfx1100}
smoke:
  commands:
    - {run: [toy-check, copy], expect: right, devices: [gpu, two-gpus]}
    - {run: [toy-check, count], expect: right, devices: gpu}
"""


@dataclass
class Outcome:
    result: process.Completed
    findings: Findings
    compiled: list[str]
    """A line for each source that went through the front end."""


class Lines(Listener):
    def __init__(self):
        self.lines = []

    def message(self, level, text):
        self.lines.append(text)


class Program:
    """`folder` gets src/, with a copy of the fixtures, and build/."""

    def __init__(self, toolchain, folder):
        self.toolchain, self.source, self.folder = toolchain, folder / "src", folder / "build"

    def build(self, name, *flags):
        shutil.copytree(FIXTURES, self.source, dirs_exist_ok=True)
        (self.folder / "bin").mkdir(parents=True, exist_ok=True)
        compiler = proven_compiler(self.toolchain, ("gfx1100",))
        source = str(self.source / name)
        argv = [compiler, "-std=c++17", *flags, "--offload-arch=gfx1100", "-o", "main.o", "-x", "hip", "-c", source]
        entry = {"directory": str(self.folder), "file": source, "arguments": argv}
        (self.folder / "compile_commands.json").write_text(json.dumps([entry]))
        # The simulator never reads a binary's code objects. Without them, the build takes a third of the time.
        (self.folder / "no-code").write_text("none")
        self._check([*argv, "--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", "no-code"])
        libraries = [f"-L{self.toolchain.prefix}/lib", "-Wl,--as-needed", "-lamdhip64", "-lhipblas"]
        self._check([compiler, "main.o", "-o", "bin/program", *libraries])
        return self

    def _check(self, argv):
        result = process.run(self.toolchain.command(argv, self.folder))
        assert result.ok, result.output

    def simulator(self, listener=None):
        recorder = Recorder(listener or Lines())
        return Simulator(self.toolchain, self.folder / "compile_commands.json", self.folder / "bin", recorder)

    def run(self, card, *arguments):
        listener = Lines()
        with self.simulator(listener).attach(Card(card) if isinstance(card, str) else card) as run:
            variables = [f"{name}={value}" for name, value in run.env.items()]
            result = process.run(self.toolchain.command(["env", *variables, "bin/program", *arguments], self.folder))
        return Outcome(result, run.findings, listener.lines)
