"""How latent faults are grouped, ranked and worded."""

from dataclasses import replace

import pytest
from helpers import write
from simulated import Lines

from patchkit.events import Recorder
from patchkit.recipe.smoke import Known
from patchkit.simulator.findings import Fault, FaultKind, Findings, Line, Race, Touch
from patchkit.smoke.aborts import Abort
from patchkit.smoke.history import History
from patchkit.smoke.latent import ABORT, Latent, Occurrence, of_failure, survived
from patchkit.smoke.verdicts import Disagreement, Failed

TRIED = {"type": "f16 f32", "layout": "plain odd", "head": "1 2 3 4 5", "rows": "1 2", "only": "1"}


def case(operation="ADD", key=1, target="gfx1100", **parameters):
    return Occurrence(ABORT, key, "aborts", operation, parameters, target)


def report(*occurrences, repeat="", **more):
    latent, listener = Latent(**more), Lines()
    for name, values in TRIED.items():
        latent.tried["ADD"][name] = set(values.split())
    for occurrence in occurrences:
        latent.add(occurrence, trial=str(occurrence.key))
    recorder = Recorder(listener)
    latent.report(recorder, is_strict=False, repeat=repeat)
    return recorder.report.findings, listener.lines


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([case(type="f16", layout="plain", only="1")], "models, with type=f16, on gfx1100 (1 case)"),
        ([case(type="f16"), case(type="f32", target="")], "models, on gfx1100 (2 cases)"),
        ([case(layout="odd", target="")], "models, with layout=odd (1 case)"),
        ([case(head=head, rows="1") for head in "123"], "models, with head=1/2/3 rows=1, on gfx1100 (3 cases)"),
        ([case(head=head, rows="1") for head in "1234"], "models, on gfx1100 (4 cases)"),
        ([case(type_k="f16", type_v="q8_0")], "models, with K and V of different types, on gfx1100 (1 case)"),
        ([case(type="f16"), case("MUL", type="f32")], "models, with type=f16, on gfx1100 (2 cases)"),
        ([case("TOY")], "programs that use it, on gfx1100 (1 case)"),
        ([case(), replace(case(""), users="anyone")], "anyone, on gfx1100 (1 case)"),
    ],
)
def test_who_meets_a_fault_and_with_what(cases, expected):
    (finding,), _ = report(*cases)
    assert finding.message.partition("\n")[2] == f"met by {expected}"


def test_the_order_is_worse_then_met_by_a_model_then_ordinary_then_common():
    passed = History()
    passed.note_pass("worse")
    cases = [case("MUL_MAT", "odd", layout="odd"), case("TOY", "rare"), case("ROLL", "common")]
    cases += [replace(case("", "model"), users="anyone"), case("WORSE", "worse", layout="odd")]
    findings, _ = report(*cases, history=History(frozenset(passed.now)))
    assert [finding.symbol for finding in findings] == ["WORSE", "model", "ROLL", "TOY", "MUL_MAT"]
    assert [(finding.severity, finding.is_new) for finding in findings[:2]] == [("error", True), ("warning", None)]


def test_ten_are_shown_and_the_rest_are_counted():
    findings, lines = report(*(case(f"OP{key}", key) for key in range(12)))
    assert len(findings) == 12
    assert [line for line in lines if not line.startswith("  ")] == [
        *(f"warning: {finding.message}" for finding in findings[10:]),
        "and 2 more that fewer people meet, in OP10, OP11; -v shows them",
    ]
    assert "  gfx1100 OP0" in lines


def test_known_faults_are_notes_with_their_reason():
    findings, lines = report(*(case(f"OP{key}", key) for key in range(5)), known=[Known(("op*",), "Rare.")])
    assert (findings[0].severity, findings[0].message) == ("note", "OP0: aborts; known: Rare.")
    assert lines[-1] == "and 1 more that smoke.known lists, in OP4; -v shows them"


def test_a_cause_that_is_partly_known_is_told_by_its_other_cases():
    known = [Known(("ADD",), "", {"head": ("1",)}, ("gfx11*",))]
    (finding,), _ = report(
        case(head="1"), case(head="1", target=""), case(head="1", target="gfx906"), case(), known=known
    )
    assert finding.message.endswith("on gfx1100, gfx906 (2 cases)")


def test_the_command_repeats_the_first_case_that_can_be_repeated():
    cases = [case("MUL_MAT", 0, head="1"), case(), case(head="1", target=""), case(head="2"), case(head="3")]
    known = [Known(("MUL_MAT",), "Known.")]
    _, lines = report(*cases, repeat="smoke --simulate", known=known)
    assert lines[-1] == "to repeat one case (-v lists more): smoke --simulate gfx1100 --case 'ADD head=2'"
    assert "to repeat" not in "".join(report(*cases)[1] + report(case(), repeat="smoke")[1])


def test_a_known_fault_is_gone_only_where_it_was_tried():
    known = [Known(("ADD",), "One.", targets=("gfx906",)), Known(("ADD",), "Two.")]
    assert report(known=known, targets={"gfx1100"})[1] == [
        "the fault in ADD that smoke.known lists did not occur: Two."
    ]


@pytest.mark.parametrize(
    ("file", "expected"),
    [("../../src/ggml/a.cu", "ggml/a.cu"), ("/else/ggml/a.cu", "ggml/a.cu"), ("/usr/../b.h", "/b.h"), ("", "")],
)
def test_a_file_is_named_as_the_tree_has_it(file, expected):
    tree = write("tree", {"ggml/a.cu": "", "a.cu": ""})
    (finding,), _ = report(replace(case(), file=file), tree=tree)
    assert finding.file == expected


def test_a_models_failure_joins_the_cause_that_it_shares():
    aborted, differs = Failed("killed"), Disagreement("differs")
    aborted.abort, differs.operation = Abort("../a.cu", 3, ""), "ROPE"
    found = [of_failure(failure, "gfx1100", users="anyone") for failure in (aborted, differs, Failed("other"))]
    assert [(one.kind, one.key, one.line) for one in found] == [
        ("gpu-abort", ("a.cu", 3), 3),
        ("gpu-wrong-values", "ROPE", 0),
        ("gpu-wrong-values", ("", "anyone"), 0),
    ]


class Ledger:
    def definition_of(self, template):
        return Line("k.cu", 1)


def test_a_race_is_one_cause_by_its_lines_or_else_by_its_kernel():
    first, second = Touch("writes", 0, (Line("a/h.cuh", 4), Line("k.cu", 8))), Touch("reads", 32, (Line("k.cu", 9),))
    unknown = Touch("reads", 1, ())
    races = (Race("k<1>", first, second), Race("other", second, first), Race("k<2>", unknown, unknown))
    overread = Fault(FaultKind.BAD_ACCESS, "k<1>", "reads on")
    one, same, unplaced, read = survived(Findings(races=races, overreads=(overread,) * 2), Ledger(), "gfx1100")
    assert one.key == same.key
    assert one.problem == (
        "k has a race in local memory: thread 0 writes at h.cuh:4 from k.cu:8, "
        "and thread 32 reads at k.cu:9, with no barrier between"
    )
    assert [(found.file, found.line) for found in (one, same, unplaced)] == [("k.cu", 9), ("a/h.cuh", 4), ("", 0)]
    assert (unplaced.key, read.problem, read.line) == ("k", "k reads on", 1)
    assert "an unknown line" in unplaced.problem
