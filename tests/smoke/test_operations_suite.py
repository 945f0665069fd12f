"""What the operations suite makes of each way in which a case can end. test_verify.py runs it on real kernels."""

from dataclasses import replace
from pathlib import Path

import pytest
from smoke_helpers import script
from smoke_stand_ins import Case, ScriptedProgram, ScriptedSimulator, simulated_gpu, subject_with

from patchkit.simulator.findings import Fault, FaultKind, Findings
from patchkit.smoke import gpus
from patchkit.smoke.gpus import RealGpu
from patchkit.smoke.memory import Memory
from patchkit.smoke.operations import passes
from patchkit.smoke.suites.operations import OperationsSuite

ABORTS = "gpu Aborted\na.cu:1: fatal"
NO_MEMORY = Memory()


class Trial:
    def __init__(self, cases, memory=NO_MEMORY, units=("unit",), is_real=False, **request):
        self.subject = subject_with(**request)
        self.simulator = ScriptedSimulator(units=set(units))
        self.program = ScriptedProgram(cases, self.simulator)
        self.gpu = (
            RealGpu(self.subject.binaries, True, None) if is_real else simulated_gpu(self.subject, self.simulator)
        )
        self.suite = OperationsSuite(self.subject, memory)
        self.latent, self.checks = self.subject.verdicts.latent, self.subject.verdicts.checks

    def run(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(passes, "Program", lambda *given: self.program)
            for step in (self.suite.check_dispatch, self.suite.check_values, self.suite.check_forks_own):
                step(self.gpu)
        return self

    @property
    def details(self):
        return [check.detail for check in self.checks]

    @property
    def failing(self):
        return [[int(case.parameters["n"]) for case in cases] for cases in self.latent.causes.values()]


def test_sound_cases_pass_and_are_kept_for_the_next_build():
    trial = Trial([Case("ADD"), Case("ADD"), Case("MUL", "unclaimed"), Case("ADD", "build Aborted")]).run()
    assert trial.details == ["it claims 2 cases of 1 operation", "2 cases were compared with the CPU"]
    assert (trial.failing, len(trial.latent.history.now), trial.latent.targets) == ([], 4, {"gfx1100"})
    assert (trial.latent.tried, trial.suite.has_found_cases) == ({"ADD": {"n": {"0", "1"}}}, True)
    assert [check.is_remembered for check in trial.checks] == [False, False]


def test_one_case_says_nothing_of_the_known_faults():
    trial = Trial([Case("ADD", "unclaimed")], case=("ADD",)).run()
    assert (trial.latent.targets, trial.suite.has_found_cases, len(trial.checks)) == (set(), False, 1)


def test_an_abort_is_a_fault_unless_the_cpu_refuses_the_case_too():
    refused = Case("ADD", ABORTS, reference="cpu")
    cases = [
        Case("ADD", ABORTS),
        refused,
        Case("ADD"),
        replace(refused, operation="MUL"),
        Case("SUB", ABORTS, work=1e9),
    ]
    trial = Trial(cases).run()
    assert trial.failing == [[0, 4]]
    assert trial.details[0] == "it claims 5 cases of 3 operations; 2 show 1 latent fault"
    assert trial.program.asked[1:] == [("reference", [0, 1, 3]), ("values", [2])]


def test_a_type_that_the_cpu_refuses_does_not_hide_another_at_the_same_line():
    refused = Case("ADD", ABORTS, reference="cpu", words="type=q8_K n=0")
    cases = [refused, Case("ADD", ABORTS, words="type=iq1_m n=1"), *[refused] * 7]
    assert Trial(cases).run().failing == [[1]]


def test_a_huge_case_may_run_out_of_memory_and_a_small_one_may_not():
    full = "gpu Aborted\na.cu:1: ROCm error: out of memory"
    assert Trial([Case("ADD", full, work=1e8 + 1), Case("ADD", full, work=1e8)]).run().failing == [[1]]


def test_the_cpu_is_asked_about_a_few_cases_of_a_cause():
    trial = Trial([Case("ADD", ABORTS, work=1e8 - 8 + number) for number in range(10)]).run()
    assert (trial.program.asked[1], trial.failing) == (("reference", [0, 4, 8]), [list(range(10))])


def test_a_lack_of_the_simulator_is_no_fault():
    lacking = Case("ADD", values="gpu Stopped", findings=Findings(lacks=("fp8",)))
    trial = Trial([lacking]).run()
    assert (trial.checks[1].status, trial.failing) == ("skipped", [])
    assert trial.details[1] == "no case could be compared; for 1 the simulator lacks fp8"


def test_the_faults_of_the_values_pass():
    overread = Findings(overreads=(Fault(FaultKind.BAD_ACCESS, "first", "reads on"),))
    both = "claimed 0:32:0 1:32:0"
    cases = [
        Case("ADD"),
        Case("ADD", both, "compared 0.5"),
        Case("ADD", both, "compared 1"),
        Case("ADD", values=ABORTS),
    ]
    trial = Trial([*cases, Case("ADD", findings=overread), Case("ADD", values="cpu")]).run()
    assert trial.failing == [[3], [2, 1], [4]]
    assert list(trial.latent.causes)[1] == ("gpu-wrong-values", "second")
    assert trial.details[1] == "4 cases were compared with the CPU; 4 show 3 latent faults"
    assert len(trial.latent.history.now) == 6 + 1
    assert [mode for mode, _ in trial.program.asked] == ["dispatch", "values"]


def test_a_case_that_is_right_in_step_shows_a_race():
    answers = ["compared 0.5 0.5\n0", "compared 0.5 0.5\n0.4", "compared nan\nnan", "compared 0.5 0\n0.5"]
    trial = Trial([Case("ADD", values=answer) for answer in answers]).run()
    assert list(trial.latent.causes) == [("gpu-wrong-values", "first"), ("gpu-race", "first")]
    assert trial.failing == [[2, 1], [0]]


def test_a_pass_in_which_every_case_crashes_is_not_skipped():
    assert Trial([Case("ADD", values=ABORTS)]).run().checks[1].status == "passed"


def test_a_real_card_is_asked_for_its_claims_and_replays_its_graphs():
    trial = Trial([Case("ADD", "claimed", "compared nan"), Case("ADD", "claimed")], is_real=True).run()
    assert trial.program.asked == [("claims", [0, 1]), ("replayed", [0, 1])]
    assert (trial.checks[0].name, trial.failing, len(trial.latent.history.now)) == ("GPU operations: claims", [[0]], 1)


def test_a_real_card_may_refuse_what_the_cpu_refuses():
    cases = [Case("ADD", "claimed", ABORTS), Case("MUL", "claimed", ABORTS, reference="cpu")]
    assert Trial(cases, is_real=True).run().failing == [[0]]


@pytest.mark.parametrize("is_thorough", [False, True])
def test_a_real_card_counts_the_cases_that_it_had_no_time_for(is_thorough):
    trial = Trial([Case("ADD", "claimed")] * 305, is_real=True, is_thorough=is_thorough).run()
    cut = "300 cases were compared with the CPU; the time ran out before 5 more, which need a larger --timeout"
    expected = ("305 cases were compared with the CPU", {""}) if is_thorough else (cut, set())
    assert (trial.details[1], trial.latent.targets) == expected


def test_no_card_gets_no_check():
    trial = Trial([Case("ADD")], is_real=True)
    trial.gpu.is_present = False
    assert trial.run().checks == []


@pytest.mark.parametrize(
    ("library", "driver", "is_present"),
    [("libcublas.so.13", "bin", True), ("libcublas.so.13", "absent", False), ("libopenblas.so.0", "bin", False)],
)
def test_a_folder_of_cuda_binaries_has_the_machines_nvidia_card(monkeypatch, library, driver, is_present):
    subject = subject_with()
    monkeypatch.setattr(gpus, "_NVIDIA_DRIVER", Path(driver))
    startup = replace(subject.startup, loaded=(Path(library),))
    gpu = gpus.real_gpu(subject.request, subject.binaries, startup, (), subject.verdicts.recorder)
    assert gpu.is_present == is_present


@pytest.mark.parametrize(("count", "is_thorough", "run"), [(100, False, 100), (101, False, 24 + 6), (101, True, 101)])
def test_of_many_instances_a_few_run_and_those_that_can_print(count, is_thorough, run):
    cases = [Case("ADD", f"claimed {number}:32:0", words="n=1") for number in range(count)]
    trial = Trial(cases, is_thorough=is_thorough, build_tools=lambda: None)
    names = [f"k<{number}>" for number in range(count)]
    trial.program.kernels, trial.simulator.printers = " ".join(names), set(names[50:])
    assert len(trial.run().program.asked[1][1]) == run


@pytest.mark.parametrize(("bound", "runs"), [(31, True), (32, False)])
def test_an_instance_that_is_launched_beyond_its_bound_is_chosen(bound, runs):
    cases = [Case("ADD", f"claimed {number}:32:0", words="n=1") for number in range(101)]
    trial = Trial(cases, build_tools=lambda: None)
    trial.program.kernels, trial.simulator.bounds = " ".join(f"k<{number}>" for number in range(101)), {"k<70>": bound}
    assert (70 in trial.run().program.asked[1][1]) == runs


def test_a_fault_of_the_cpu_is_counted_and_is_none_of_the_gpu():
    trial = Trial([Case("ADD", values="compared 1 0")]).run()
    assert (trial.failing, trial.details[1].partition("; ")[2]) == ([], "in 1, of ADD, it is the CPU that is wrong")


def test_only_a_settled_case_whose_kernels_are_unchanged_is_remembered():
    def seen(unit, **more):
        return Findings(kernels=(unit,), units=(unit,), **more)

    cases = [Case("ADD", findings=seen("one")), Case("ADD", findings=seen("two"))]
    memory = Memory("key")
    Trial(cases, memory, units=("one", "two")).run()
    again = Trial(cases, memory, units=("one", "two")).run()
    assert (again.program.asked, again.gpu.ledger.executed) == ([], {"one", "two"})
    assert [check.is_remembered for check in again.checks] == [True, True]
    assert again.details[1] == "2 cases were compared with the CPU"

    edited = Trial(cases, memory, units=("one",)).run()
    assert edited.program.asked == [("values", [1])]
    assert (edited.details[1], edited.checks[1].is_remembered) == (
        "2 cases were compared with the CPU; 1 of 2 are remembered",
        False,
    )
    assert len(Trial(cases, replace(memory, is_fresh=True)).run().program.asked) == 2

    unsettled = [
        Case("ADD", values="cpu"),
        Case("ADD", values="gpu", findings=Findings(lacks=("x",))),
        Case("ADD", ABORTS),
    ]
    Trial(unsettled, Memory("other")).run()
    assert Trial(unsettled, Memory("other")).run().program.asked == [("values", [0, 1])]


def test_a_forks_own_operations_go_to_its_own_tests():
    cases = [Case("ADD"), *(Case(name, "build") for name in ("GOOD", "WRONG", "CRASH"))]
    assert (
        Trial(cases).run().details[2]
        == "patchkit has no cases for GOOD, WRONG, CRASH, and test-backend-ops is not built"
    )
    steps = '[ $3 = WRONG ] && echo "$3(n=2): FAIL" && echo "$3(n=3): FAIL"; [ $3 != CRASH ]'
    script("bin/test-backend-ops", f'echo "$3(n=1): OK"; {steps}')
    trial = Trial(cases).run()
    assert trial.details[2].endswith("the CPU: 1 of GOOD, 1 of WRONG, 1 of CRASH; 2 latent faults")
    assert [cases[0].problem for cases in trial.latent.causes.values()] == [
        "WRONG(n=2) differs from the CPU",
        "test-backend-ops exited with 1: CRASH(n=1): OK",
    ]
