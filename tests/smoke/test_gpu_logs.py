"""The GPU log parsers, on logs of the llama.cpp in llama-cpp-python 0.3.36, built with CUDA 13.0 and run on an H100.

The logs are cut to the lines that matter, with the PCI address zeroed. The good and the spoiled test-backend-ops logs
keep 6 of their 290 cases. In the spoiled build, the Q4_0 matrix-vector kernel has the dot product of IQ4_NL.
"""

import re

import pytest
from helpers import CHECKOUT

from patchkit.smoke.llama import logs
from patchkit.smoke.llama.bounds import Bounds
from patchkit.smoke.llama.logs import backend_ops_result
from patchkit.smoke.verdicts import Failed

H100 = logs.Device("CUDA0", "NVIDIA H100 80GB HBM3", 0.76)


def read(name):
    return (CHECKOUT / "tests/fixtures/gpu" / f"{name}.log").read_text()


def without(log, pattern):
    cut, count = re.subn(rf"(?m)^.*{pattern}.*\n", "", log)
    assert count
    return cut


def test_full_offload_names_the_card_and_its_weights():
    assert logs.require_full_offload(read("perplexity-full")) == H100


@pytest.mark.parametrize("line", ["using device", "Device 0:"])
def test_either_line_describes_the_card(line):
    assert logs.device_in(without(read("perplexity-full"), line)) == H100


def test_a_spoiled_kernel_does_not_show_in_the_log():
    assert logs.require_full_offload(read("perplexity-spoiled")) == H100


def test_partial_offload_fails():
    with pytest.raises(Failed, match="only 1 of 3 layers are on CUDA0"):
        logs.require_full_offload(read("perplexity-partial"))


def test_a_compute_buffer_is_no_evidence():
    log = read("perplexity-no-layers")
    assert "using device CUDA0" in log and "CUDA0 compute buffer" in log
    assert logs.device_in(log) is None


def test_a_hidden_card_is_explained():
    log = read("perplexity-no-device")
    assert "AMX model buffer" in log
    assert logs.device_in(log) is None
    assert logs.why_no_device(log) == "no CUDA-capable device is detected"


@pytest.mark.parametrize("buffer", ["CPU", "CPU_REPACK", "CUDA_Host", "AMX"])
def test_all_layers_offloaded_to_a_host_buffer_fails(buffer):
    # Edited, as this build printed no "offloaded" line with its card hidden.
    log = read("perplexity-full").replace("CUDA0 model buffer", f"{buffer} model buffer")
    assert "offloaded 3/3 layers" in log
    with pytest.raises(Failed, match="no weights were put on the GPU"):
        logs.require_full_offload(log)


def test_all_layers_offloaded_without_a_device_buffer_fails():
    log = without(read("perplexity-full"), "CUDA0 model buffer")
    assert "offloaded 3/3 layers" in log
    with pytest.raises(Failed, match="no weights were put on the GPU"):
        logs.require_full_offload(log)


def test_cases_are_counted_and_not_taken_from_the_summary():
    log = read("backend-ops-good")
    assert "290/290 tests passed" in log
    assert logs.backend_ops_result(log, "CUDA0") == 6


def test_wrong_cases_are_counted_once_and_named():
    log = read("backend-ops-spoiled")
    assert "Failing tests:" in log
    with pytest.raises(Failed, match=r"^2 cases are wrong, first MUL_MAT\(type_a=q4_0, \.\.\.\)$"):
        logs.backend_ops_result(log, "CUDA0")


def test_a_short_summary_fails_without_the_cases():
    with pytest.raises(Failed, match="only 260/290 tests passed"):
        logs.backend_ops_result(without(read("backend-ops-spoiled"), "ERR = "), "CUDA0")


def test_ok_after_no_cases_fails():
    log = read("backend-ops-no-cases")
    assert "0/0 tests passed" in log and "2/2 backends passed" in log
    with pytest.raises(Failed, match="no case was executed on CUDA0"):
        logs.backend_ops_result(log, "CUDA0")


def test_all_backends_passed_with_only_the_cpu_fails():
    log = read("backend-ops-cpu-only")
    assert "1/1 backends passed" in log
    with pytest.raises(Failed, match="no result for CUDA0"):
        logs.backend_ops_result(log, "CUDA0")


@pytest.mark.parametrize("device", ["CPU", "CUDA1"])
def test_one_device_does_not_vouch_for_another(device):
    with pytest.raises(Failed, match=f"no result for {device}"):
        logs.backend_ops_result(read("backend-ops-good"), device)


def test_a_log_that_ends_before_its_summary_fails():
    with pytest.raises(Failed, match="no result for CUDA0"):
        logs.backend_ops_result(read("backend-ops-good").partition("290/290")[0], "CUDA0")


def test_the_bound_lies_well_between_sound_and_spoiled():
    # KL from the CPU on the H100: the worst of 28 weight types, and Q4_0 with its products 10 % too small.
    sound, spoiled = 0.0013, 0.0415
    assert 3 * sound < Bounds().gpu() < Bounds().gpu_quantized() < spoiled / 3


def test_it_does_so_for_the_wide_model_too():
    # The worst of the default types on a simulated gfx1100, and the least for products that are 10 % too small.
    sound, spoiled = 0.0029, 0.051
    assert 3 * sound < Bounds().gpu_quantized() < spoiled / 3


def test_backend_ops_of_before_october_2024():
    log = "Backend 1/2 (CPU)\n  Skipping\nBackend 2/2 (ROCm0)\n  MUL_MAT(type_a=q4_0): OK\n  1/1 tests passed\n"
    assert backend_ops_result(log, "ROCm0") == 1
