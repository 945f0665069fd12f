"""Lets older HIP builds run on the CPU. They start rocBLAS before they count the GPUs, and abort if there is none."""

from dataclasses import replace

from patchkit.events import Recorder
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.programs import holds
from patchkit.smoke.startup import Startup

# With every GPU hidden, neither has anything to do. ggml then finds no device, and goes on with the CPU.
_STAND_INS = "void rocblas_initialize(void) {}\nint hipDeviceSynchronize(void) { return 0; }\n"
_COMPILERS = ("cc", "gcc", "clang")


def runnable_on_cpu(binaries: Binaries, startup: Startup, recorder: Recorder) -> Binaries:
    toolchain = binaries.toolchain
    if not any(holds(toolchain.on_host(path), b"\0rocblas_initialize\0") for path in startup.own):
        return binaries
    source = binaries.scratch / "cardless.c"
    source.write_text(_STAND_INS)
    library = source.with_suffix(".so")
    cause = "the binaries may call rocblas_initialize, which aborts where there is no GPU"
    for compiler in filter(toolchain.which, _COMPILERS):
        if binaries.run([compiler, "-shared", "-fPIC", "-nostdlib", source, "-o", library]).ok:
            recorder.notice(f"{cause}, so that call is skipped in the runs on the CPU")
            return replace(binaries, cpu_env={"LD_PRELOAD": str(library)})
    recorder.warning(f"{cause}. Install a C compiler, so that patchkit can skip that call in the runs on the CPU")
    return binaries
