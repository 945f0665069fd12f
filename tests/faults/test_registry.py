"""The registry of faults, and the diagnosis that comes from it."""

import pkgutil

import pytest
from fault_tables import PAGE, with_tables
from helpers import write

from patchkit.build.failure import first_errors
from patchkit.faults import kinds
from patchkit.faults.diagnosis import diagnose, diagnose_run
from patchkit.faults.presence import ANY_FAULT
from patchkit.faults.registry import KINDS, all_faults
from patchkit.patching.metadata import NEED_KEYS


def test_every_file_of_a_kind_is_in_the_registry():
    assert sorted(KINDS) == sorted(module.name for module in pkgutil.iter_modules(kinds.__path__))


def test_the_tables_in_the_docs_are_the_registrys():
    page = PAGE.read_text()
    assert page == with_tables(page), "run scripts/fault_tables.py"
    assert all(fault.summary in page for fault in all_faults())


def test_a_fault_with_a_cure_says_what_it_is():
    assert [fault.kind for fault in all_faults() if bool(fault.cure) != bool(fault.remedy)] == []


def test_every_key_of_needed_while_has_its_fault():
    assert {ANY_FAULT, "absent", *(fault.condition.key for fault in all_faults() if fault.condition)} == set(NEED_KEYS)


def test_needed_while_refuses_a_kind_that_the_scan_does_not_report(cli, fork):
    write(".", {"p.yaml": "needed_while: {fault: inline-ptz}\nedits: [{file: a, match: b, replace: c}]\n"})
    assert "Did you mean 'inline-ptx'?" in cli("patch", fork.path, "p.yaml", code=2).text


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("a.cpp:1:2: error: use of undeclared identifier 'cur_layer'", None),
        (
            "a.cu:1:2: error: unknown type name 'cur_t'\na.cu:2:2: error: unknown type name 'cudaGraph_t'",
            "unmapped-symbol",
        ),
        ("a.cu:1:2: error: use of undeclared identifier '__vadd2'", "unmapped-symbol"),
        ("a.cu:1:2: fatal error: 'cuda-helpers.h' file not found", None),
        ("/usr/bin/ld: k.o: relocation R_X86_64_32 against `.rodata' can not be used", "position-dependent"),
        ("No compatible code objects found for: gfx1153", None),
    ],
)
def test_the_wording_of_a_build(output, kind):
    diagnosis = diagnose(output)
    assert (diagnosis and diagnosis.kind) == kind


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("ROCm error: invalid device function", "wrong-target"),
        ("No compatible code objects found for: gfx1153", "wrong-target"),
        ("ROCm error: device kernel image is invalid", "wrong-target"),
        ("rocBLAS error: Cannot read /opt/rocm/lib/rocblas/library/TensileLibrary.dat", "kernel-data"),
        ("rocBLAS error from hip error code: 'hipErrorInvalidKernelFile':218", "kernel-data"),
        ("ROCm error: out of memory", "gpu-memory"),
        ("static assertion failed; the host is out of memory", None),
    ],
)
def test_the_wording_of_a_run_never_blames_a_compiler(output, kind):
    diagnosis = diagnose_run(output)
    assert (diagnosis and diagnosis.kind) == kind


def test_a_failed_link_shows_the_linkers_own_line():
    said = "/usr/bin/x86_64-linux-gnu-ld.bfd: cannot find -lamdhip64: No such file or directory"
    output = f"FAILED: app\nc++ m.o -o app\n{said}\ncollect2: error: ld returned 1 exit status\nninja: build stopped"
    assert first_errors(output).splitlines() == [said, "collect2: error: ld returned 1 exit status"]
