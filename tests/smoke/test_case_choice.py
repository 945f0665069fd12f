"""Which cases of the operations suite are compared, and what is made of a case that goes wrong."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from helpers import write

from patchkit.simulator.catalogue import Symbol
from patchkit.simulator.findings import Fault, FaultKind, Findings, Line
from patchkit.smoke.distinct import distinct_targets
from patchkit.smoke.kernel_ledger import KernelLedger
from patchkit.smoke.kernel_notes import KernelNotes
from patchkit.smoke.operations.choice import Wishes, choose_by_kernels, choose_for_a_card
from patchkit.smoke.operations.program import Record
from patchkit.smoke.operations.symptoms import Symptoms, is_wrong, is_wrong_on_the_cpu

SOURCE = ("one source",)
SYMPTOMS = Symptoms("gfx1100", lambda template: Line(f"{template}.cu", 7), str)


def cases_of(*rows):
    """Each row has the parameters, the work and the launches."""
    return [
        Record(number, "OP", words, work, "claimed", launches) for number, (words, work, launches) in enumerate(rows)
    ]


def chosen(cases, names, wishes=None, siblings=lambda name: SOURCE):
    catalogue = [Symbol(name, name, True, siblings(name)) for name in names]
    return [case.number for case in choose_by_kernels(cases, catalogue, wishes or Wishes([]))]


def one_case_each(count):
    return cases_of(*(("n=1", 10 + kernel, f"{kernel}:32:0") for kernel in range(count)))


def test_a_card_runs_each_pair_of_values_in_its_cheapest_case():
    rows = [("a=1 b=1", 5), ("a=1 b=1", 4), ("a=1 b=2", 6), ("a=2", 3e7), ("a=3", 3e7 + 1)]
    rows += [(f"type_v={kind} positions={count}", 1) for kind, count in (("f16", 4096), ("f16", 4097), ("q8_0", 8192))]
    assert [case.number for case in choose_for_a_card(cases_of(*((*row, "") for row in rows)))] == [1, 2, 3, 5, 7]


def test_a_card_meets_each_value_first_and_then_the_operations_with_few_pairs():
    rows = [(f"a={a} b={b}", 1, "") for a in (1, 2) for b in (1, 2)]
    cases = cases_of(*rows, ("a=1 b=3", 1, ""), *rows)
    cases[5:] = [replace(case, operation="FEW") for case in cases[5:]]
    assert [case.number for case in choose_for_a_card(cases)] == [0, 1, 2, 4, 5, 6, 7, 8, 3]


def test_of_large_cases_each_value_and_each_size_of_block_runs_once():
    cases = cases_of(("n=1", 3e5, "0:32:0"), ("n=1", 2e5, "0:32:0"), ("n=1", 4e5, "0:64:0"), ("n=2", 5e5, "0:32:0"))
    assert chosen(cases, ["k"]) == [1, 2, 3]


@pytest.mark.parametrize(("work", "expected"), [(150_000, [0, 1, 2, 3]), (150_001, [0, 1, 2])])
def test_each_small_case_runs_and_a_larger_one_for_a_value_that_is_new_to_its_template(work, expected):
    cases = cases_of(("n=1", 1, "0:32:0"), ("n=1", 2, "1:32:0"), ("n=2", work, "0:32:0"), ("n=2", work, "1:32:0"))
    assert chosen(cases, ["k<1>", "k<2>"]) == expected


def test_a_large_case_runs_only_for_a_template_that_no_other_reaches():
    cases = cases_of(("n=1", 1, "0:32:0"), ("n=2", 4e6, "0:32:0"), ("n=3", 5e6, "1:32:0"), ("n=4", 6e6, "1:32:0"))
    assert chosen(cases, ["k", "large"]) == [0, 2]
    assert chosen(cases, ["k", "large"], Wishes([], is_thorough=True)) == [0, 1, 2, 3]


def test_instances_are_chosen_for_new_arguments_up_to_a_limit():
    assert chosen(one_case_each(4), ["k<1, 1>", "k<1, 2>", "k<2, 1>", "k<2, 2>"]) == [0, 3]
    names = [f"k<{number}>" for number in range(30)]
    assert chosen(one_case_each(30), names) == list(range(24))
    assert chosen(one_case_each(30), names, Wishes([], suspects=[29, 99])) == [*range(24), 29]
    assert chosen(one_case_each(30), names, siblings=lambda name: (name,)) == [0, 1, 2]


def test_a_type_under_test_meets_each_size_of_head():
    names = ["k<64, (ggml_type)1>", "k<128, (ggml_type)8>", "k<64, (ggml_type)8>", "k<128, (ggml_type)1>"]
    assert chosen(one_case_each(4), names) == [0, 1]
    assert chosen(one_case_each(4), names, Wishes([8])) == [0, 1, 2]


def test_an_instance_in_a_source_at_hand_comes_first():
    names = ["k<1, 1>", "k<2, 1>", "k<2, 2>", "k<1, 2>"]
    assert chosen(one_case_each(4), names, siblings=lambda name: SOURCE if "1" in name else (name,)) == [0, 1, 3]


@pytest.mark.parametrize(
    ("operation", "words", "bound"),
    [
        ("ADD", "type=q4_0", 5e-5),
        ("OUT_PROD", "", 1e-3),
        ("CPY", "type=q4_0 type_to=f16", 5e-5),
        ("CPY", "type=f32 type_to=q4_0", 2e-3),
        ("SET_ROWS", "type=q8_0", 2e-3),
    ],
)
def test_each_operation_has_its_bound(operation, words, bound):
    records = [Record(0, operation, words, 1, "compared", str(error)) for error in (bound, bound * 1.01)]
    assert list(map(is_wrong, records)) == [False, True]


@pytest.mark.parametrize(
    ("errors", "on_gpu", "on_cpu"),
    [("0", False, False), ("2 0", False, True), ("nan 0", False, True), ("2 2", True, False), ("nan nan", True, False)],
)
def test_a_second_opinion_tells_which_side_is_wrong(errors, on_gpu, on_cpu):
    record = Record(0, "MUL_MAT", "", 1, "compared", errors)
    assert (is_wrong(record), is_wrong_on_the_cpu(record)) == (on_gpu, on_cpu)


def described(occurrence):
    return occurrence.kind, occurrence.problem, occurrence.file, occurrence.line


@pytest.mark.parametrize(
    ("detail", "findings", "expected"),
    [
        ("Segfault\none\ntwo\nlast\n", Findings(), ("gpu-abort", "the host code crashes (Segfault: last)", "", 0)),
        ("Segfault\n", Findings(), ("gpu-abort", "the host code crashes (Segfault)", "", 0)),
        ("Aborted\na.cu:3: fatal", Findings(), ("gpu-abort", "aborts: fatal", "a.cu", 3)),
        (
            "Aborted\na.cu:3: fatal",
            Findings(refusals=("one", "two")),
            ("gpu-refused", "HIP refuses it: one", "a.cu", 3),
        ),
        (
            "Stopped\n",
            Findings(faults=(Fault(FaultKind.TRAP, "k<1>", "x" * 300),)),
            ("gpu-refused", "k<1> " + "x" * 215, "k.cu", 7),
        ),
    ],
)
def test_a_crash_is_told_by_its_best_evidence(detail, findings, expected):
    assert described(SYMPTOMS.of_crash(Record(0, "OP", "", 1, "gpu", detail), findings)) == expected


def test_launches_are_held_to_the_limits_in_the_code_objects():
    catalogue = [Symbol(name, name, True, ()) for name in ("unknown", "fits", "wide", "greedy")]
    notes = {name: KernelNotes(name, local_bytes=536, most_threads=256) for name in ("fits", "wide", "greedy")}
    case = Record(0, "OP", "", 1, "claimed", "0:1024:99999 1:256:65000 2:257:0 3:1:65001")
    assert [one.problem for one in SYMPTOMS.of_launches(case, catalogue, notes)] == [
        "wide is launched with 257 threads in a block, beyond its bound of 256",
        "greedy needs 65537 bytes of local memory, and has 65536",
    ]


@pytest.mark.parametrize(
    ("error", "problem"),
    [
        ("nan", "gives NaN or infinity"),
        ("0.25", "differs from the CPU by 50%"),
        ("1e-4", "differs from the CPU by 1.0%"),
    ],
)
def test_wrong_values_are_blamed_on_the_kernel_that_has_passed_least(error, problem):
    case = Record(0, "OP", "", 1, "compared", error)
    common, rare = Symbol("a", "common", True, ()), Symbol("b", "rare<1>", True, ())
    found = SYMPTOMS.of_wrong_values(case, [common, rare], Counter([common]))
    assert described(found) == ("gpu-wrong-values", f"rare {problem}", "rare.cu", 7)
    assert described(SYMPTOMS.of_wrong_values(case, [], Counter())) == ("gpu-wrong-values", problem, "", 0)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("int x = 0x1152;", ["gfx1150"]),
        ("// cc == 0x1152\n#define CC_X 1", ["gfx1150"]),
        ("#define CC_RDNA3_5 0x1150", ["gfx1150"]),
        ("if (cc == CC_BASE + 0x1152) {}", ["gfx1150", "gfx1152", "gfx1153"]),
        ('if (name == "gfx1153") {}', ["gfx1150", "gfx1153"]),
        ("#if defined(__gfx1150__) || \\\n defined(__gfx1151__)\n#endif", ["gfx1150", "gfx1152"]),
    ],
)
def test_the_ways_in_which_a_source_tells_chips_apart(tmp_path, source, expected):
    entry = {"directory": str(tmp_path), "file": "a.cu", "arguments": ["clang++", "-x", "hip", "-c", "a.cu"]}
    write(".", {"a.cu": source + "\n", "commands.json": json.dumps([entry])})
    assert distinct_targets(["gfx1150", "gfx1151", "gfx1152", "gfx1153"], tmp_path / "commands.json") == expected


class OneSource:
    """Stands in for the simulator's sources, which need a build."""

    def __init__(self, path):
        self.sources, self.command, self.files_of = self, lambda siblings: None, lambda command: [path]


def test_coverage_names_what_did_not_run_and_matters(tmp_path):
    source = (
        write(tmp_path, {"a.cu": "// __global__ void idle(\nvoid f() { idle(); }\n__global__ void idle(int);"}) / "a.cu"
    )
    names = ["copy<(ggml_type)2>", "copy<(ggml_type)8>", "space::idle", "decode_q4_0"]
    catalogue = [*(Symbol(name, name, True, ()) for name in names), Symbol("v", "variable", False, ())]
    ledger = KernelLedger(OneSource(source), {2: "q4_0", 8: "q8_0"}, catalogue, {names[1], "of_rocm"})
    counts = "1 of 3 kernel templates ran, in 1 of 4 instances"
    assert ledger.coverage([8], []) == counts
    assert ledger.coverage([2], [source]) == (
        f"{counts}. Did not run, and in a patched file: space::idle. "
        "Did not run, for a type under test: copy (q4_0), decode_q4_0 (q4_0)"
    )
    assert [ledger.definition_of(name) for name in ("space::idle", "copy")] == [(str(source), 3), ("", 0)]
