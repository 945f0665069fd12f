"""The recipe's own `smoke.commands`."""

import itertools
import re
import shlex
from collections.abc import Iterator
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
        if execution is None:
            is_usable = gpu.is_present
        else:
            is_usable = execution == Status.PASSED
        if not is_usable:
            return
        launching = []
        for command, pair in self._runs_on(gpu):
            self._check_on(gpu, command, pair)
            if gpu.has_launched:
                launching.append(command.run[0])
        if launching and execution is None:
            with self.subject.execution_check(gpu.simulated) as outcome:
                outcome.detail = f"{launching[0]} launched kernels"

    def _runs_on(self, gpu: Gpu) -> Iterator[tuple[SmokeCommand, Pair | None]]:
        for command in self._commands_for(Device.GPU):
            yield command, None
        yield from itertools.product(self._commands_for(Device.TWO_GPUS), gpu.pairs)

    def _commands_for(self, device: Device) -> list[SmokeCommand]:
        return [command for command in self.subject.request.wanted.commands if device in command.devices]

    def _check_on(self, gpu: Gpu, command: SmokeCommand, pair: Pair | None) -> None:
        name = f"GPU command {_name(command)}"
        if pair:
            name += f", two devices {pair}"
        with self.subject.verdicts.check(CheckKind.COMMAND, name, gpu.simulated) as outcome:
            with gpu.running(pair) as binaries:
                detail = self._run(command, binaries)
            if not gpu.has_launched:
                detail += "; no kernel was seen to run"
            outcome.detail = detail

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
