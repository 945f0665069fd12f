"""What becomes of the faults that ordinary use does not meet, and how cases and targets are chosen."""

import json

import pytest
from helpers import recipe, write
from smoke_helpers import attention

from patchkit.events import Recorder
from patchkit.recipe.load import load_recipe
from patchkit.recipe.smoke import Known
from patchkit.simulator.catalogue import Symbol
from patchkit.smoke.aborts import read_abort
from patchkit.smoke.distinct import distinct_targets
from patchkit.smoke.latent import ABORT, Latent, Occurrence
from patchkit.smoke.llama.tools import Usage
from patchkit.smoke.operations.choice import Wishes, choose_by_kernels
from patchkit.smoke.operations.forks_own import without_cases
from patchkit.smoke.operations.program import Record
from patchkit.smoke.operations.symptoms import is_wrong

BIG_HEADS = Known(("FLASH_ATTN_EXT",), "Left out.", {"head": ("576", "640")}, ("gfx11*",))


def reported(occurrences, known=(), is_strict=False):
    latent, recorder = Latent(known, targets={"gfx1100"}), Recorder()
    latent.tried["FLASH_ATTN_EXT"]["head"] = {"64", "512", "576", "640"}
    for occurrence in occurrences:
        latent.add(occurrence)
    latent.report(recorder, is_strict)
    return recorder.report


def test_a_cause_is_one_finding_however_many_cases_show_it():
    (finding,) = reported([attention(576), attention(640), attention(576, "gfx1201")]).findings
    assert (finding.severity, finding.symbol, finding.file, finding.line) == (
        "warning",
        "FLASH_ATTN_EXT",
        "tile.cu",
        65,
    )
    assert finding.message.endswith("with head=576/640, on gfx1100, gfx1201 (3 cases)")


@pytest.mark.parametrize(
    ("occurrences", "severity"),
    [
        ([attention(576), attention(640)], "note"),
        ([attention(576), attention(512)], "error"),
        ([attention(576), attention(576, "gfx1201")], "error"),
    ],
)
def test_known_excuses_a_cause_only_if_it_lists_every_case(occurrences, severity):
    assert [finding.severity for finding in reported(occurrences, [BIG_HEADS], is_strict=True).findings] == [severity]


def test_a_known_fault_that_is_gone_is_reported():
    assert "did not occur: Left out." in reported([], [BIG_HEADS]).notices[0]
    assert reported([attention(576)], [BIG_HEADS]).notices == []


@pytest.mark.parametrize(("tried", "notices"), [({"Q8_0"}, 0), ({"OWN"}, 1)])
def test_a_known_type_is_gone_only_if_it_was_tried(tried, notices):
    known, recorder = Known(("model",), "Broken.", {"type": ("own",)}), Recorder()
    Latent([known], targets={"gfx1100"}, types_of_models=tried).report(recorder, is_strict=False)
    assert len(recorder.report.notices) == notices


def test_what_models_meet_comes_first():
    rare = Occurrence(ABORT, 1, "aborts", "CONCAT")
    odd = Occurrence(ABORT, 2, "aborts", "MUL_MAT", {"layout": "odd"})
    findings = reported([odd, rare, attention(576)]).findings
    assert [finding.symbol for finding in findings] == ["FLASH_ATTN_EXT", "CONCAT", "MUL_MAT"]


def test_the_recipe_lists_known_faults(repo):
    entry = "{operation: FLASH_ATTN_EXT, where: {head: [576, 640]}, targets: [gfx11*], reason: Left out.}"
    smoke = load_recipe(recipe(repo, extra=f"smoke: {{strict: true, known: [{entry}]}}\n", pin="main")).smoke
    assert (smoke.strict, smoke.known) == (True, (BIG_HEADS,))


def test_a_failed_call_is_placed_at_its_caller():
    output = "a.cu:9: ROCm error\nROCm error: out of memory\n  current device: 0, in function grow at pool.cu:44\n"
    assert read_abort(output) == ("pool.cu", 44, "ROCm error: out of memory")


@pytest.mark.parametrize(
    ("operation", "error", "expected"),
    [("MUL_MAT", "5e-4", False), ("MUL_MAT", "2e-3", True), ("ROLL", "5e-4", True), ("ROLL", "nan", True)],
)
def test_only_products_may_round_coarsely(operation, error, expected):
    assert is_wrong(Record(0, operation, "type=f32", 1, "compared", error)) == expected


def test_every_template_and_every_type_under_test_is_chosen():
    products = [Symbol(f"p{kind}", f"product<(ggml_type){kind}>", True, (f"p{kind}",)) for kind in range(10)]
    catalogue = [*products, Symbol("large", "large", True, ("large",))]
    cases = [Record(number, "OP", f"n={number}", 10 + number, "claimed", f"{number}:32:0") for number in range(10)]
    cases.append(Record(10, "OP", "n=10", 1e7, "claimed", "10:32:0"))

    def chosen(wishes):
        return [case.number for case in choose_by_kernels(cases, catalogue, wishes)]

    assert chosen(Wishes(type_ids=[9])) == [0, 1, 9, 10]
    assert chosen(Wishes(type_ids=[], is_thorough=True)) == list(range(11))


def test_a_forks_own_operations_are_those_without_cases():
    assert without_cases(["NONE", "VIEW", "ADD", "WIN_PART", "TOY_WHT"], ["ADD"]) == ["TOY_WHT"]


def test_a_sibling_is_simulated_where_the_source_tells_it_apart(tmp_path):
    write(".", {"a.cu": "#if defined(__gfx1150__) || defined(__gfx1151__)\n#endif\n"})
    entry = {"directory": str(tmp_path), "file": "a.cu", "arguments": ["clang++", "-x", "hip", "-c", "a.cu"]}
    write(".", {"compile_commands.json": json.dumps([entry])})
    targets = ["gfx1150", "gfx1151", "gfx1152", "gfx1153"]
    assert distinct_targets(targets, tmp_path / "compile_commands.json") == ["gfx1150", "gfx1152"]


def test_the_help_lists_the_cache_types():
    text = "-ctk, --cache-type-k TYPE  for K\n   allowed values: f16, q8_0,\n   toy4\n   (default: f16)"
    assert Usage(text).kv_types() == ["f16", "q8_0", "toy4"]


def test_a_known_fault_excuses_a_model_only_if_it_could_be_the_cause():
    latent = Latent()
    latent.add(Occurrence("gpu-wrong-values", "sort", "differs", "ARGSORT", {"layout": "permuted"}))
    latent.add(Occurrence("gpu-wrong-values", "product", "differs", "MUL_MAT", {"layout": "plain"}))
    assert [latent.could_spoil_a_model(key, "") for key in ("sort", "product")] == [False, True]
    assert [latent.could_spoil_a_model(key, "ARGSORT") for key in ("sort", "product")] == [True, False]
