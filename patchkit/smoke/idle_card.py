"""Shows a card to tools that crash where they find none, so that they can still give the CPU's results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from patchkit.simulator.card import Card
from patchkit.simulator.findings import Lack
from patchkit.simulator.simulator import Simulator
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.gpus import Gpu, RealGpu
from patchkit.smoke.llama.evaluate import PROBE, Evaluator, Scoring
from patchkit.smoke.llama.model import NARROW, write_model
from patchkit.smoke.programs import PERPLEXITY, has_llama_tools
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import CrashWithoutGpu, Failed

_CARD = Card("gfx1100", is_idle=True)


@contextmanager
def with_idle_card_if_needed(subject: Subject, gpus: Sequence[Gpu]) -> Iterator[Subject]:
    """Where no card helps, the subject is left as it is, and its checks report the crash."""
    with ExitStack() as attached:
        if has_llama_tools(subject.request.folder) and _crashes_without_gpu(subject.binaries):
            for name, env in _cards(subject, gpus, attached):
                seeing = replace(subject.binaries, cpu_env=env, cpu_sees_a_card=True)
                with suppress(Failed):
                    _score_a_token(seeing)
                    subject = replace(subject, binaries=seeing)
                    subject.verdicts.recorder.warning(
                        f"{PERPLEXITY} crashes where it finds no GPU. So the runs on the CPU are shown {name}"
                    )
                    break
        yield subject


def _cards(subject: Subject, gpus: Sequence[Gpu], attached: ExitStack) -> Iterator[tuple[str, Mapping[str, str]]]:
    """A simulated one comes first, since only that can be kept from doing any of the work."""
    request = subject.request
    if request.compile_commands:
        simulator = Simulator(request.toolchain, request.compile_commands, request.folder, subject.verdicts.recorder)
        with suppress(Lack):
            env = attached.enter_context(simulator.attach(_CARD)).env
            yield "a simulated card, which has no code for any kernel", env
    for gpu in gpus:
        if isinstance(gpu, RealGpu) and gpu.is_present and not request.launcher:
            yield "this machine's card, with no layer on it. Nothing proves that it stays idle", gpu.binaries.env


def _crashes_without_gpu(binaries: Binaries) -> bool:
    try:
        _score_a_token(binaries)
    except Failed as failure:
        return isinstance(failure, CrashWithoutGpu)
    return False


def _score_a_token(binaries: Binaries) -> None:
    model = binaries.scratch / "probe.gguf"
    write_model(model, NARROW)
    Evaluator(binaries).on_cpu(Scoring(model, PROBE))
