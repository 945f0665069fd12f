"""Inputs on which a check could pass what is broken, or fail what is sound."""

import os
from pathlib import Path

import numpy as np
import pytest
from smoke_helpers import compile_c, library_with_code_for, script, statuses, without_library_checks, wrap

from patchkit.cli.output.console import Console
from patchkit.faults.diagnosis import diagnose_run
from patchkit.results import Check, CheckKind, Status
from patchkit.smoke.ggml_types import VALUES, Conversion, GgmlType, check_type
from patchkit.smoke.llama.logs import require_kv_cache
from patchkit.smoke.llama.tools import Usage
from patchkit.smoke.verdicts import Failed, Skipped

# A library of before late 2024, with one type. It aborts into a debugger on ids from 400, and on every quantizer.
OLD_LIBRARY = """
#include <stdio.h>
#include <stdlib.h>
void ggml_init(void) {}
const char * ggml_type_name(int type) { return "q8_1"; }
long ggml_blck_size(int type) { return 32; }
long ggml_type_size(int type) { return 36; }
long ggml_row_size(int type, long count) { return count / 32 * 36; }
int ggml_is_quantized(int type) { return 1; }
int ggml_quantize_requires_imatrix(int type) { return 0; }
void ggml_quantize_chunk(void) { QUANTIZER; }
void * gguf_init_from_file(const char * path) {
    int type = 0;
    FILE * file = fopen(path, "rb");
    fseek(file, 45, SEEK_SET);
    fread(&type, 4, 1, file);
    if (type >= 400) { system("echo >> ASKED; gdb"); abort(); }
    return type == 9 ? file : 0;
}
"""


@pytest.fixture
def wrapped(conda_bin, monkeypatch):
    without_library_checks(monkeypatch)
    return lambda **scripts: wrap(conda_bin, **scripts)


@pytest.mark.parametrize("ending", ["kill -SEGV $$", "echo 'out of memory'; exit 1"])
def test_a_failed_quantizer_is_not_retried_into_a_pass(cli, wrapped, ending):
    folder = wrapped(quantize=f'[[ "$*" == *--imatrix* ]] && exec REAL "$@"\n{ending}')
    outcome = cli("smoke", folder, "--types", "Q8_0", "--json", code=7)
    assert statuses(outcome, "quantize") == {"quantize Q8_0": "failed"}


def test_a_quantized_model_that_scores_as_f16_was_not_loaded(cli, wrapped):
    folder = wrapped(perplexity='exec REAL "${@/-Q8_0/}"')
    outcome = cli("smoke", folder, "--types", "Q8_0,F16", "--json", code=7)
    assert "was not loaded" in outcome.check("quantize Q8_0")["detail"]
    assert outcome.check("quantize F16")["status"] == "passed"


@pytest.mark.parametrize(
    ("overruling", "said"),
    [("-ctv f16", "V is kept as f16"), ("-ctk f16", "K is kept as f16"), ("-fa off", "flash attention")],
)
def test_a_kv_check_proves_k_and_v_and_flash_attention(cli, wrapped, overruling, said):
    folder = wrapped(perplexity=f'exec REAL "$@" {overruling}')
    outcome = cli("smoke", folder, "--types", "Q8_0", "--kv-cache", "bf16", "--json", code=7)
    assert said in outcome.check("KV cache bf16")["detail"]


def test_what_a_log_does_not_show_of_the_cache_is_not_claimed():
    assert require_kv_cache("flash_attn = 1\nK (turbo3_0): 1 MiB, V (turbo3_0): 1 MiB", "turbo3") == []
    assert require_kv_cache("K (q8_0)", "q8_0") == ["the type of V", "flash attention"]
    with pytest.raises(Failed, match="does not show a cache"):
        require_kv_cache("flash_attn = 1", "q8_0")


@pytest.mark.parametrize(
    ("described", "last_flag"),
    [
        ("-fa, --flash-attn [on|off|auto]  set Flash Attention use", "on"),
        ("-fa, --flash-attn (auto|on|off|0|1)", "on"),
        ("-fa, --flash-attn FA   set Flash Attention use ('on', 'off', or 'auto')", "on"),
        ("-fa, --flash-attn      enable Flash Attention (default: disabled)", "-fa"),
    ],
)
def test_flash_attention_is_asked_for_as_the_help_spells_it(described, last_flag):
    assert Usage(described).kv_cache("q8_0")[-1] == last_flag


@pytest.mark.parametrize(("quantizer", "status", "code"), [("abort()", "skipped", 0), ("*(char *) 0 = 1", "failed", 7)])
def test_an_old_library_may_refuse_a_type_but_not_crash(cli, monkeypatch, tmp_path, quantizer, status, code):
    source = OLD_LIBRARY.replace("QUANTIZER", quantizer).replace("ASKED", f"{tmp_path}/asked")
    compile_c("bin/libggml.so", source, "-shared", "-fPIC")
    script("path/gdb", f"echo >> {tmp_path}/debugged")
    monkeypatch.setenv("PATH", f"{tmp_path}/path:{os.environ['PATH']}")
    assert statuses(cli("smoke", "bin", "--json", code=code), "library-type") == {"type q8_1": status}
    assert Path("asked").read_text() == "\n"
    assert not Path("debugged").exists()


def test_types_that_are_skipped_for_one_reason_share_a_row(capsys):
    console = Console()
    verdicts = {"a": ("skipped", "no converter"), "b": ("passed", ""), "c": ("skipped", "no converter")}
    verdicts |= {"d": ("skipped", "rotated"), "e": ("failed", "wrong"), "f": ("passed", "")}
    for name, (status, detail) in verdicts.items():
        console.result(Check(f"type {name}", Status(status), detail, kind=CheckKind.LIBRARY_TYPE))
    console.stage_done("smoke", 0)
    assert [" ".join(row.split()) for row in capsys.readouterr().out.splitlines()] == [
        "failed type e wrong",
        "passed library conversions 2 types quantize and decode correctly (-v lists them)",
        "skipped 2 types a, c. For each: no converter",
        "skipped type d rotated",
    ]


@pytest.mark.parametrize(("is_public", "verdict"), [(True, Failed), (False, Skipped)])
def test_a_forks_decoder_must_be_right_only_where_it_is_public(is_public, verdict):
    kind = GgmlType(135, "iq2_bn", 64, 16, 260, is_quantized=True, has_reference_converters=is_public)
    with pytest.raises(verdict, match="error of 1"):
        check_type(kind, Conversion("", packed=bytes(8000), unpacked=bytes(VALUES.nbytes)))


@pytest.mark.parametrize("spoil", [np.negative, lambda rows: rows[:, np.arange(rows.shape[1]) ^ 1]])
def test_a_decoder_that_negates_or_swaps_is_not_taken_for_a_rotation(spoil):
    row = VALUES.shape[1]
    kind = GgmlType(60, "toy4", 32, 18, row // 32 * 18, is_quantized=True, has_reference_converters=True)
    with pytest.raises(Failed, match="quantizing and back"):
        check_type(kind, Conversion("", packed=bytes(8000), unpacked=np.ascontiguousarray(spoil(VALUES)).tobytes()))


def test_a_back_end_that_cannot_be_loaded_names_its_symbol(cli):
    compile_c("bin/libggml.so", "int ggml_ready(void) { return 1; }", "-shared", "-fPIC")
    link = ["-Lbin", "-lggml", "-Wl,-rpath,$ORIGIN"]
    compile_c("bin/app", "int ggml_ready(void); int main(void) { return !ggml_ready(); }", *link)
    caller = compile_c("caller.o", "int unbuilt(void); int start(void) { return unbuilt(); }", "-c", "-fPIC")
    library_with_code_for("bin/libggml-hip.so", "gfx1100", caller)
    assert "nothing defines unbuilt" in cli("smoke", "bin", code=7).text


def test_an_empty_kernel_is_not_blamed_on_a_missing_target():
    said = "mix.cuh:40: ERROR: HIP kernel mix_rows has no device code compatible with HIP arch 1300."
    assert diagnose_run(said).kind == "empty-kernel"


def test_a_forks_own_types_are_tried_by_default(cli, conda_bin, monkeypatch):
    without_library_checks(monkeypatch)
    wrap(conda_bin)
    script("bin/llama-quantize", '[ "$1" = --help ] && echo "  60  or  TOY4 : four bits"; exit 1')
    help_text = "--kl-divergence-base --list-devices --flash-attn on --cache-type-k TYPE allowed values: f16, toy4"
    script(
        "bin/llama-perplexity", f'[ "$1" = --help ] && exec echo "{help_text}"; exec {conda_bin}/llama-perplexity "$@"'
    )
    outcome = cli("smoke", "bin", "--json", code=7)
    failed = [check["name"] for check in outcome.json["checks"] if check["status"] == "failed"]
    assert failed == ["quantize TOY4", "KV cache toy4"]
