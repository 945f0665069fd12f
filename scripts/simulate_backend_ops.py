"""Lets ggml's own test-backend-ops judge the simulator, on each family.

    python scripts/simulate_backend_ops.py BUILD_FOLDER [--rocm 6.4] [--targets gfx906 ...] [--most 12]

The folder is a HIP build of llama-cpp-python 0.3.36's tree with the target test-backend-ops. It prints a table.
"""

import argparse
import csv
import random
import re
import sys
from collections import Counter
from pathlib import Path

from patchkit.events import Recorder
from patchkit.simulator.card import Card
from patchkit.simulator.simulator import Simulator
from patchkit.support import process
from patchkit.toolchain.discover import expected_toolchain

TARGETS = ["gfx906", "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx908", "gfx90a", "gfx942"]
WEIGHTS = "(q4_0|q8_0|q4_K)"
STORED = "(f32|f16|q4_0|q8_0)"
SMALL = r"\[\d{1,3},\d{1,2},\d,\d\]"
# Groups of small cases, each sampled on its own, so that every kind of kernel gets some.
GROUPS = [
    ("MUL_MAT", rf"type_a={WEIGHTS},type_b=f32,m=16,n=[18],k=\d{{3,4}},bs=\[\d,\d\]"),
    ("MUL_MAT", rf"type_a={WEIGHTS},type_b=f32,m=16,n=(9|16),k=\d{{3,4}},bs=\[\d,\d\]"),
    ("MUL_MAT_ID", rf"type_a={WEIGHTS},type_b=f32,n_mats=4,n_used=2,b=\d,m=512,n=(1|32),k=256"),
    ("MUL_MAT_ID", r"type_a=(f32|f16|bf16),type_b=f32,n_mats=4,n_used=2,b=0,m=512,n=32,k=256"),
    ("FLASH_ATTN_EXT", rf"hsk=64,hsv=64,nh=4,nr23=\[1,1\],kv=512,nb=1,.*type_K={STORED},type_V=\1"),
    ("FLASH_ATTN_EXT", r"hsk=128,hsv=128,nh=4,nr23=\[[14],1\],kv=(113|512),nb=(3|32),mask=1,.*softcap=0"),
    ("RMS_NORM", r"type=f32,ne=\[\d{2,4},5,4,3\]"),
    ("ROPE", rf"type=f(16|32),ne_a={SMALL}"),
    ("SOFT_MAX", rf"type=f32,ne={SMALL}"),
    ("CPY", rf"type_src={STORED},type_dst={STORED},ne(_src)?={SMALL}"),
    ("GET_ROWS", rf"type={STORED},n=256,m=5,r=4,be1=\d,be2=\d,"),
    ("SET_ROWS", rf"(type_src=f32,)?type(_dst)?={STORED},type_idx=i64,ne={SMALL}"),
]
OPERATIONS = list(dict.fromkeys(operation for operation, _ in GROUPS))


class BackendOps:
    def __init__(self, folder, rocm):
        self.folder, self.toolchain = folder, expected_toolchain(rocm)
        self.simulator = Simulator(self.toolchain, folder / "compile_commands.json", folder / "bin", Recorder())

    def run(self, target, *arguments):
        with self.simulator.attach(Card(target)) as run:
            variables = [f"{name}={value}" for name, value in run.env.items()]
            argv = ["env", "GGML_NO_BACKTRACE=1", *variables, "bin/test-backend-ops", *arguments, "-b", "ROCm0"]
            result = process.run(self.toolchain.command(argv, self.folder))
        return re.sub(r"\x1b\[[\d;]*m", "", result.output), run.findings

    def choose_cases(self, most):
        listing, _ = self.run(TARGETS[0], "support", "--output", "csv", "-o", ",".join(OPERATIONS))
        rows = csv.DictReader(line for line in listing.splitlines() if line.startswith('"'))
        known = sorted({(row["op_name"], row["op_params"]) for row in rows})
        cases = []
        for wanted, pattern in GROUPS:
            group = [f"{name}({given})" for name, given in known if name == wanted and re.match(pattern, given)]
            if not group:
                sys.exit(f"no case of {wanted} matches {pattern}")
            cases += random.Random(0).sample(group, min(most, len(group)))
        return cases

    def judge(self, target, cases):
        """The verdict on each case, and the kernels used. A fault or a lack counts for all that come after it."""
        output, findings = self.run(target, "-o", ",".join(cases))
        if "tests passed" not in output:
            print(f"{target} stopped: {findings.lacks or findings.faults or output[-300:]}", flush=True)
        verdicts = {}
        for case, said in re.findall(r"(\w+\(\S+\)): .*?\b(OK|FAIL|not supported)", output):
            if verdicts.get(case) != "failed":  # some cases occur twice
                verdicts[case] = {"OK": "passed", "FAIL": "failed"}.get(said, "unsupported")
        rest = "skipped" if findings.lacks else "failed"
        return {case: verdicts.get(case, rest) for case in cases}, findings.kernels


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rocm", default="", help="the version that made the build")
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    parser.add_argument("--most", type=int, default=12, help="cases from each group")
    options = parser.parse_args()
    tool = BackendOps(options.folder.resolve(), options.rocm)
    cases = tool.choose_cases(options.most)
    print(", ".join(f"{count} {name}" for name, count in Counter(case.split("(")[0] for case in cases).items()))
    print(
        "| Target | Passed | Failed | Skipped for a lack | Unsupported by ggml | Kernels |\n|---|---|---|---|---|---|"
    )
    failures = []
    for target in options.targets:
        verdicts, kernels = tool.judge(target, cases)
        counts = Counter(verdicts.values())
        cells = [target, *(counts[name] for name in ("passed", "failed", "skipped", "unsupported")), len(kernels)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        failures += [f"{target} {case}" for case, verdict in verdicts.items() if verdict == "failed"]
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
