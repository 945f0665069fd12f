"""Shows a card to tools that crash where they find none, so that they can still give the CPU's results.

It is a simulated one even on a machine with a real card, since only that can be kept from doing any of the work.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from patchkit.simulator.card import Card
from patchkit.simulator.findings import Lack
from patchkit.simulator.simulator import Simulator
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.llama.evaluate import PROBE, Evaluator, Scoring
from patchkit.smoke.llama.model import NARROW, write_model
from patchkit.smoke.programs import PERPLEXITY, has_llama_tools
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import CrashWithoutGpu, Failed

_CARD = Card("gfx1100", is_idle=True)


@contextmanager
def with_idle_card_if_needed(subject: Subject) -> Iterator[Subject]:
    """Where the card does not help, the subject is left as it is, and its checks report the crash."""
    request, binaries, recorder = subject.request, subject.binaries, subject.verdicts.recorder
    with ExitStack() as attached:
        if request.compile_commands and has_llama_tools(request.folder) and _crashes_without_gpu(binaries):
            simulator = Simulator(request.toolchain, request.compile_commands, binaries.folder, recorder)
            with suppress(Lack, Failed):
                card = attached.enter_context(simulator.attach(_CARD))
                seeing = replace(binaries, cpu_env=card.env, cpu_sees_a_card=True)
                _score_a_token(seeing)
                subject = replace(subject, binaries=seeing)
                recorder.warning(
                    f"{PERPLEXITY} crashes where it finds no GPU. "
                    "So the runs on the CPU are shown a simulated card, which has no code for any kernel"
                )
        yield subject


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
