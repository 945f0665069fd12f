"""The smoke test and `verify`, beside plain CMake and Ninja on the same tree, in CPU time. Over an hour on 2 cores.

Usage: bench_verify.py EMPTY_FOLDER. It needs a toolchain, and uses caches of its own.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench_build import build_plainly, use_private_cache
from releases import folder_of, measured, release

from patchkit.events import Recorder
from patchkit.toolchain.select import select

TARGET, SECOND_TARGET = "gfx1100", "gfx1201"
KERNEL = Path("one/src/ggml/src/ggml-cuda/scale.cu")


def cpu_so_far(pid: int) -> float:
    """With the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def patchkit(label: str, plain: float, *arguments: str) -> dict:
    """Prints the whole cost, and the cost up to the dispatch pass's result. The log has a time on each line."""
    command = [sys.executable, "-m", "patchkit", *arguments, "--json"]
    report = Path(f"{label}.json")
    to_dispatch = 0.0
    with measured() as cost, report.open("w") as output, open(f"{label}.log", "w", buffering=1) as log:
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True)
        for line in child.stderr:
            seconds = cpu_so_far(child.pid)
            log.write(f"{seconds:7.1f} {line}")
            if "operations: dispatch" in line and not to_dispatch:
                to_dispatch = seconds
        code = child.wait()
    shares = f"{cost.cpu / plain:.1%} of plain; {to_dispatch:.0f} s, {to_dispatch / plain:.1%}, to the dispatch result"
    print(f"{label}: exit {code}, {cost}, {shares}", flush=True)
    return json.loads(report.read_text())


def faults(report: dict) -> set[tuple]:
    return {
        (one["kind"], one["symbol"], one["file"], one["line"]) for one in report["findings"] if "gpu-" in one["kind"]
    }


def main(home: Path) -> None:
    home.mkdir(parents=True)
    os.chdir(home)
    shutil.copytree(folder_of(release()), "one/src", symlinks=True)
    toolchain = select("hipblas", "", (TARGET,), Recorder())
    use_private_cache(home / "cache")
    plain = build_plainly(home, toolchain)
    print(f"{toolchain}\nplain CMake and Ninja: {plain}", flush=True)

    of_build = patchkit("smoke, cold", plain.cpu, "smoke", "plain/build")
    patchkit("smoke, warm", plain.cpu, "smoke", "plain/build")
    shutil.rmtree("cache/simulator")

    def verify(label: str, *targets: str) -> dict:
        return patchkit(f"verify, {label}", plain.cpu, "verify", "one/src", f"--gpu-targets={','.join(targets)}")

    verified = verify("cold", TARGET)
    print(f"{len(faults(verified))} faults; found by only one of the two: {faults(verified) ^ faults(of_build)}")
    verify("nothing changed", TARGET)
    text = KERNEL.read_text()
    assert "tid = (int64_t)blockIdx.x" in text
    KERNEL.write_text(text.replace("tid = (int64_t)blockIdx.x", "tid = (long long)blockIdx.x"))
    verify("one kernel edited", TARGET)
    KERNEL.write_text("\n" + KERNEL.read_text())
    verify("its lines moved", TARGET)
    verify("a further family", TARGET, SECOND_TARGET)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
