"""Imports an installed wheel, and has it generate tokens where it offers llama-cpp-python's `Llama`."""

import re

from patchkit.results import CheckKind
from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.gpus import Gpu
from patchkit.smoke.llama import logs
from patchkit.smoke.llama.model import NARROW, write_model
from patchkit.smoke.request import InstalledWheel
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Failed, Skipped

_ALL_LAYERS = 999
_IMPORT = """
import importlib, sys
for name in sys.argv[1:]:
    if hasattr(importlib.import_module(name), "Llama"):
        print("\\nLlama is in", name)
"""
_GENERATE = """
import importlib, sys
module, model, layers = sys.argv[1:]
llama = importlib.import_module(module).Llama(model_path=model, n_gpu_layers=int(layers), n_threads=1, verbose=True)
print("\\ntokens generated:", llama("ka to ri", max_tokens=4, temperature=0)["usage"]["completion_tokens"])
"""


class WheelSuite:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._model = subject.binaries.scratch / "for-the-wheel.gguf"
        self._generator = ""
        """The module that has generated tokens on the CPU."""

    def check_cpu(self) -> None:
        wheel = self._subject.request.wheel
        if wheel is None:
            return
        binaries = self._subject.binaries.on_cpu()
        with self._subject.verdicts.check(CheckKind.WHEEL, "wheel import") as outcome:
            if not wheel.modules:
                raise Failed("the wheel has no module to import")
            output = _python(binaries, wheel, _IMPORT, *wheel.modules)
            outcome.detail = f"imported {', '.join(wheel.modules)}"
        if not outcome.passed:
            return
        with self._subject.verdicts.check(CheckKind.WHEEL, "wheel generation") as outcome:
            module = re.search(r"(?m)^Llama is in (\w+)$", output)
            if module is None:
                raise Skipped("the package has no class Llama, the one way to generate that patchkit knows")
            write_model(self._model, NARROW)
            outcome.detail = _generated(_python(binaries, wheel, _GENERATE, module[1], str(self._model), "0"))
            self._generator = module[1]

    def check_gpu(self, gpu: Gpu) -> None:
        wheel = self._subject.request.wheel
        if wheel is None or not self._generator or self._subject.execution(gpu):
            return
        with self._subject.execution_check(gpu.simulated) as outcome, gpu.running() as binaries:
            log = _python(binaries, wheel, _GENERATE, self._generator, str(self._model), str(_ALL_LAYERS))
            if logs.device_in(log) is None:
                raise gpu.unused(logs.why_no_device(log))
            outcome.detail = f"{logs.require_full_offload(log)}; {_generated(log)}"


def _python(binaries: Binaries, wheel: InstalledWheel, code: str, *arguments: str) -> str:
    result = binaries.run([wheel.python, "-I", "-c", code, *arguments])
    if result.code == 1:  # an exception, whose traceback ends with the cause
        raise Failed(result.tail(1))
    if not result.ok:
        raise tool_failed("python", result)
    return result.output


def _generated(output: str) -> str:
    count = re.search(r"(?m)^tokens generated: ([1-9]\d*)$", output)
    if count is None:
        raise Failed("Llama ran, but generated no token")
    return f"Llama generated {count[1]} tokens"
