"""What a simulated card's findings mean for a check, and what is remembered of one."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from helpers import write
from smoke_helpers import verdict_of
from smoke_stand_ins import simulated_gpu, subject_with

from patchkit.recipe.smoke import Known, Smoke
from patchkit.simulator.card import Card
from patchkit.simulator.findings import Fault, FaultKind, Findings
from patchkit.simulator.simulator import IN_STEP
from patchkit.smoke.aborts import Abort
from patchkit.smoke.ggml_types import GgmlType
from patchkit.smoke.gpus import Pair
from patchkit.smoke.latent import ABORT, RACE, Occurrence, global_race_key, values_key
from patchkit.smoke.memory import Memory, memory_of
from patchkit.smoke.simulated import simulated_gpus
from patchkit.smoke.verdicts import Disagreement, Failed, Outcome, Skipped

TRAP = Fault(FaultKind.TRAP, "k<1>", "traps")
USES_K = Findings(kernels=("k<1>",))


@pytest.fixture
def gpu():
    return simulated_gpu(subject_with())


def run(gpu, findings, raised=None, **more):
    def attempt():
        gpu.ledger.simulator.labelled = {"": findings}
        with gpu.running(**more):
            if raised:
                raise raised
        return "passed"

    return verdict_of(attempt)


def aborted():
    failure = Failed("killed")
    failure.abort = Abort("src/a.cu", 3, "")
    return failure


def differs_in(operation):
    failure = Disagreement("differs")
    failure.operation = operation
    return failure


@pytest.mark.parametrize(
    ("findings", "raised", "expected", "has_launched"),
    [
        (Findings(), None, "passed", False),
        (USES_K, None, "passed", True),
        (Findings(kernels=("k",), lacks=("fp8",)), Failed("x"), "Skipped: the simulator lacks fp8", False),
        (Findings(faults=(TRAP,)), None, "Failed: k<1> traps", False),
        (Findings(refusals=("a wait", "more")), Failed("x"), "Failed: a wait, which HIP refuses. x", False),
        (Findings(refusals=("a wait",)), None, "passed", False),
        (Findings(), Failed("x"), "Failed: x", False),
        (USES_K, Skipped("x"), "Skipped: x", True),
        (USES_K, aborted(), "Failed: killed", True),
        (USES_K, differs_in("ROPE"), "Disagreement: differs", True),
        (USES_K, Failed("x"), "Failed: x. No run has passed, so it may be any of its kernels: k<1>", True),
    ],
)
def test_the_findings_explain_or_overrule_the_verdict(gpu, findings, raised, expected, has_launched):
    assert (run(gpu, findings, raised), gpu.has_launched) == (expected, has_launched)


def test_a_pass_clears_its_kernels_and_a_probe_does_not(gpu):
    run(gpu, USES_K)
    run(gpu, Findings(kernels=("probed",)), is_probe=True)
    assert run(gpu, USES_K, Failed("x")).endswith("Each of its kernels was also used by a run that passed")
    assert run(gpu, Findings(kernels=("k<1>", "probed")), Failed("x")).endswith("no passing run used: probed")


@pytest.mark.parametrize(
    ("key", "findings", "raised", "is_excused"),
    [
        ((FaultKind.TRAP, "k"), Findings(faults=(TRAP,)), None, True),
        ("a wait", Findings(refusals=("a wait",)), Failed("x"), True),
        ("a wait", Findings(refusals=("a wait",)), None, False),
        (("a.cu", 3), USES_K, aborted(), True),
        (("a.cu", 4), USES_K, aborted(), False),
        (values_key("k"), USES_K, differs_in("ADD"), True),
        (values_key("k"), USES_K, differs_in("ROPE"), False),
        (values_key("k"), USES_K, Failed("x"), False),
    ],
)
def test_a_known_fault_excuses_only_a_run_that_met_it(gpu, key, findings, raised, is_excused):
    gpu.latent.known = [Known(("ADD",), "Known.")]
    gpu.latent.add(Occurrence(ABORT, key, "", "ADD"))
    assert run(gpu, findings, raised).endswith("smoke.known lists: Known.") == is_excused


@pytest.mark.parametrize(("parameters", "is_named"), [({"values": "scratch"}, True), ({"layout": "odd"}, False)])
def test_a_failed_model_names_a_kernel_that_is_wrong_in_ordinary_cases(gpu, parameters, is_named):
    gpu.latent.add(Occurrence(ABORT, values_key("k"), "", "ADD", parameters))
    assert ("It used k, which" in run(gpu, USES_K, Failed("x"))) == is_named


def second_try(gpu, raised=None):
    gpu.ledger.simulator.labelled = {"": USES_K}
    with gpu.running() as binaries:
        assert gpu.in_step(binaries).env.items() >= IN_STEP.items()
        if raised:
            raise raised
    return "passed"


def test_a_run_that_is_right_only_in_step_leaves_a_race_even_when_it_is_remembered():
    for is_remembered in (False, True):
        gpu, outcome = simulated_gpu(subject_with()), Outcome()
        Memory("key").check(outcome, "name", partial(second_try, gpu), gpu)
        run(gpu, USES_K)
        ((race,),) = gpu.latent.causes.values()
        assert (outcome.is_remembered, race.kind, race.users) == (is_remembered, RACE, "a test model")


def test_a_run_that_is_wrong_in_step_too_is_no_race(gpu):
    assert verdict_of(lambda: second_try(gpu, differs_in("ADD"))) == "Disagreement: differs"
    assert not gpu.latent.causes


def test_a_models_race_is_one_cause_with_that_of_its_kernels_cases(gpu):
    for template in ("k", "unused"):
        gpu.latent.add(Occurrence(RACE, global_race_key(template), "", "ADD"))
    second_try(gpu)
    assert [len(cases) for cases in gpu.latent.causes.values()] == [2, 1]


def test_a_pair_is_two_devices_with_or_without_peer_access(gpu):
    for pair in (None, Pair.PEERS, Pair.APART):
        with gpu.running(pair) as binaries:
            assert ("GGML_CUDA_P2P" in binaries.env, binaries.timeout) == (pair == Pair.PEERS, 3600)
    assert gpu.ledger.simulator.cards == [Card("gfx1100"), Card("gfx1100", 2, True), Card("gfx1100", 2, False)]


def test_a_check_is_remembered_until_a_kernel_that_it_ran_changes():
    def check(units):
        gpu, outcome = simulated_gpu(subject_with()), Outcome()
        run(gpu, Findings(units=("of an earlier check",)))
        gpu.ledger.simulator.units = units
        Memory("key").check(outcome, "name", lambda: run(gpu, Findings(kernels=("k",), units=("unit",))), gpu)
        assert (outcome.detail, gpu.cleared, gpu.ledger.executed) == ("passed", {"k"}, {"k"})
        return outcome.is_remembered

    assert [check({"unit"}), check({"unit"}), check({"edited"})] == [False, True, False]


def test_only_verify_remembers_and_only_for_the_same_code_and_switches(monkeypatch):
    file = write(".", {"library": b"\0TOY_SWITCH\0"}) / "library"
    assert memory_of(subject_with().request, [file]) == Memory()
    request = subject_with(build_tools=print).request
    memory_of(request, [file]).check(Outcome(), "name", lambda: "passed")
    monkeypatch.setenv("UNREAD_SWITCH", "1")
    assert memory_of(request, [file]).has_passed("name")
    monkeypatch.setenv("TOY_SWITCH", "1")
    assert not memory_of(request, [file]).has_passed("name")


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (Smoke(), ["q4_K", "toy3_0"]),
        (Smoke(kv_cache=("q5_0",)), ["q4_K", "q5_0", "toy3_0"]),
        (Smoke(types=("Q4_K_M",)), ["q4_K"]),
        (Smoke(types=("IQ2_S",), kv_cache=("toy3",)), ["iq2_s", "toy3_0"]),
        (Smoke(types=("all",)), ["q4_K", "q5_0", "iq2_s", "toy3_0"]),
    ],
)
def test_the_types_under_test(wanted, expected):
    names = ["f16", "q4_K", "q5_0", "iq2_s", "toy3_0"]
    types = [GgmlType(number, name, 1, 1, 1, number > 0, True) for number, name in enumerate(names)]
    assert [names[number] for number in sorted(subject_with(types, wanted=wanted).types_under_test)] == expected


@pytest.mark.parametrize(
    ("targets", "paired"),
    [
        (("gfx1010", "gfx1030", "gfx1100"), "gfx1030"),
        (("gfx900", "gfx950", "gfx90a"), "gfx90a"),
        (("gfx1012",), "gfx1012"),
    ],
)
def test_two_devices_are_tried_where_a_quantized_model_can_run(targets, paired):
    subject = subject_with(compile_commands=Path("compile_commands.json"))
    subject = replace(
        subject, request=replace(subject.request, wanted=replace(subject.request.wanted, simulate=targets))
    )
    assert [gpu.simulated for gpu in simulated_gpus(subject, targets) if gpu.pairs] == [paired]
