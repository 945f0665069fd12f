"""The recipe's own `smoke.commands`."""

import re
import shlex
from dataclasses import dataclass

from patchkit.errors import suggest
from patchkit.recipe.smoke import Device, SmokeCommand
from patchkit.results import CheckKind, Status
from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.gpus import Gpu, Pair
from patchkit.smoke.programs import is_library
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Failed

_TREE = "{tree}"
_LONGEST_NAME = 60


@dataclass
class CommandSuite:
    subject: Subject

    def check_cpu(self) -> None:
        for command in self._commands_for(Device.CPU):
            with self.subject.verdicts.check(CheckKind.COMMAND, f"command {_name(command)}") as outcome:
                outcome.detail = self._run(command, self.subject.binaries.on_cpu())

    def check_gpu(self, gpu: Gpu) -> None:
        execution = self.subject.execution(gpu)
        if execution != Status.PASSED and not (execution is None and gpu.is_present):
            return
        launching = [command for command in self._commands_for(Device.GPU) if self._check_on(gpu, command, None)]
        for command in self._commands_for(Device.TWO_GPUS):
            launching += [command for pair in gpu.pairs if self._check_on(gpu, command, pair)]
        if launching and execution is None:
            with self.subject.execution_check(gpu.simulated) as outcome:
                outcome.detail = f"{launching[0].run[0]} launched kernels"

    def _commands_for(self, device: Device) -> list[SmokeCommand]:
        return [command for command in self.subject.request.wanted.commands if device in command.devices]

    def _check_on(self, gpu: Gpu, command: SmokeCommand, pair: Pair | None) -> bool:
        """Returns whether it launched a kernel."""
        name = f"GPU command {_name(command)}"
        if pair:
            name += f", two devices {pair}"
        with self.subject.verdicts.check(CheckKind.COMMAND, name, gpu.simulated) as outcome:
            with gpu.running(pair) as binaries:
                detail = self._run(command, binaries)
            if not gpu.has_launched:
                detail += "; no kernel was seen to run"
            outcome.detail = detail
        return gpu.has_launched

    def _run(self, command: SmokeCommand, binaries: Binaries) -> str:
        name, *arguments = command.run
        tool = binaries.folder / name
        if not tool.is_file():
            built = sorted(path.name for path in binaries.folder.iterdir() if not is_library(path))
            raise Failed(f"{name} was not built. {suggest(name, built)}")
        tree = str(self.subject.request.tree)
        result = binaries.run([tool, *(word.replace(_TREE, tree) for word in arguments)], command.folder)
        if not result.ok:
            raise tool_failed(name, result)
        if not command.expect:
            return "exited with 0"
        if not re.search(command.expect, result.output, re.MULTILINE):
            raise Failed(f"its output lacks '{command.expect}', and ends: {result.tail(1) or 'it printed nothing'}")
        return f"its output has '{command.expect}'"


def _name(command: SmokeCommand) -> str:
    text = shlex.join(command.run)
    if len(text) > _LONGEST_NAME:
        return text[:_LONGEST_NAME] + "..."
    return text
