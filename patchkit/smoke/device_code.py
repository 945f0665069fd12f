"""Puts every HIP source through the front end for one target. The simulator then runs the same IR."""

from dataclasses import replace

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.resources import cores
from patchkit.faults.compiled import classify
from patchkit.preflight.run import errors_of
from patchkit.results import CheckKind
from patchkit.simulator.findings import Lack
from patchkit.simulator.simulator import Simulator
from patchkit.simulator.sources import DoesNotCompile
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.verdicts import Failed, Skipped, Verdicts
from patchkit.support.parallel import in_parallel
from patchkit.support.wording import counted


def check_device_code(request: SmokeRequest, simulator: Simulator, target: str, verdicts: Verdicts) -> None:
    """Each cause is shown when it is found."""
    recorder = verdicts.recorder

    def compile_one(command: CompileCommand) -> DoesNotCompile | None:
        try:
            simulator.sources.bitcode(simulator.sources.unit_of(command, target))
        except DoesNotCompile as refusal:
            return refusal
        return None

    with verdicts.check(CheckKind.DEVICE_CODE, "front end", target) as outcome:
        causes = {}
        try:
            commands = simulator.sources.commands
            for done, (command, refusal) in enumerate(in_parallel(compile_one, commands, cores()), 1):
                recorder.listener.progress(done, len(commands), f"{command.file.name} for {target}")
                for error in errors_of(refusal.result, command, request.tree or command.directory) if refusal else ():
                    problem = classify(replace(error, target=target)).problem
                    if problem.key not in causes:
                        causes[problem.key] = problem
                        recorder.add(problem.finding)
        except Lack as lack:
            raise Skipped(f"the simulator lacks {lack}") from None
        if causes:
            raise Failed(f"the GPU side does not compile, for {counted(len(causes), 'cause')}")
        outcome.detail = f"it accepts the GPU side of {counted(len(commands), 'source')}"
