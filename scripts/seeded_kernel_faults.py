"""Seeds faults into ggml's kernels, one at a time, and shows on which simulated targets the smoke test fails.

    python scripts/seeded_kernel_faults.py BUILD_FOLDER [--rocm 6.4] [--targets T ...] [--types T ...] [--only WORD ...]

The folder is a HIP build of llama-cpp-python 0.3.36's tree. Kernels come from the source, so nothing is rebuilt:
each fault goes into a copy of the tree.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from simulated_checks import SimulatedChecks

from patchkit.results import Status

EVERY, WAVE_64, RDNA3 = "gfx", "gfx9", "gfx11"
KERNELS = "ggml/src/ggml-cuda"


@dataclass(frozen=True)
class Seed:
    name: str
    file: str
    old: str
    new: str
    affects: str = EVERY
    """A pattern for the start of the targets on which the edit changes what is computed."""


def no_barrier(name, file, before, after=""):
    """Takes out the barrier between two patterns."""
    return Seed(f"missing barrier: {name}", file, rf"({before}\s*)__syncthreads\(\);(\s*{after})", r"\1\2")


SEEDS = [
    Seed(
        "wrong scale: activations for single tokens",
        "quantize.cu",
        r"make_half2\(d, sum\);\n}",
        "make_half2(2*d, sum);}",
    ),
    Seed("wrong scale: activations for prompts", "quantize.cu", r"d = 1.0f / d_inv;", "d = 0.5f / d_inv;"),
    Seed("wrong scale: RMS norm", "norm.cu", r"mean = tmp / ncols;", "mean = tmp / (2*ncols);"),
    Seed("wrong scale: Q4_0 offset", "vecdotq.cuh", r"\(8\*vdr/QI4_0\)", "(4*vdr/QI4_0)"),
    Seed("wrong sign: RoPE", "rope.cu", r"(store_coaelsced\(x0 \* cos_theta) -", r"\1 +"),
    Seed("wrong sign: SiLU", "unary.cuh", r"x / \(1.0f \+ expf\(-x\)\)", "x / (1.0f + expf(x))"),
    Seed("shuffle width: quantized rows", "mmvq.cu", r"warp_reduce_sum<warp_size>", "warp_reduce_sum<32>", WAVE_64),
    Seed("shuffle width: F16 rows", "mmvf.cu", r"warp_reduce_sum<warp_size>", "warp_reduce_sum<32>", WAVE_64),
    Seed("shuffle width: block maximum", "quantize.cu", r"warp_reduce_max<QK8_1>", "warp_reduce_max<8>"),
    Seed("shuffle width: block sum", "quantize.cu", r"offset = vals_per_sum/8", "offset = vals_per_sum/16"),
    Seed("shuffle width: attention scores", "fattn-vec.cuh", r"_sum<nthreads_KQ>\(sum", "_sum<nthreads_KQ/2>(sum"),
    no_barrier("F16 rows", "mmvf.cu", r"\}", r"if \(tid < warp_size\) \{\s*sumf"),
    no_barrier("prompt tiles", "mmq.cuh", r"\}", r"vec_dot\(tile_x, tile_y, sum, 0\)"),
    no_barrier("attention sums", "fattn-vec.cuh", r"\}", r"if \(nthreads <= D \|\| tid < D\)"),
    no_barrier("block reduction", "common.cuh", r"shared_vals\[warp_id\] = val;\s*\}"),
    Seed("shim: xor shuffle as down shuffle", "vendors/hip.h", r"__shfl_xor\(var,", "__shfl_down(var,"),
    Seed("shim: shuffle width of 32", "vendors/hip.h", r"(__shfl_xor\(var, laneMask,) width", r"\1 32", WAVE_64),
    Seed(
        "one family: unsigned dot product",
        "common.cuh",
        r"sudot4\( true, a, true, b",
        "sudot4(true, a, false, b",
        "gfx1[12]",
    ),
    Seed("one family: unsigned WMMA", "mma.cuh", r"(iu8_w32\(true, a_vec\[0\],) true", r"\1 false", RDNA3),
    Seed(
        "one family: MFMA operands",
        "mma.cuh",
        r"16x16x16i8\(A.x\[1\], B.x\[1\]",
        "16x16x16i8(A.x[1], B.x[0]",
        "gfx90[8a]",
    ),
    Seed(
        "bad access: norm beyond its rows",
        "norm.cu",
        r"(dst \+= \(\(sample\*nchannels \+ channel\)\*nrows \+ row)\)",
        r"\1*4096)",
    ),
    Seed("wrong index: KV cache row", "set-rows.cu", r"dst_row\*s1", "(dst_row/2)*s1"),
]


def copy_build(folder, scratch):
    """Returns the copy's kernels and build folder. They lie as in the original, so the cache serves both."""
    database = (folder / "compile_commands.json").read_text()
    source = next(entry["file"] for entry in json.loads(database) if f"/{KERNELS}/" in entry["file"])
    tree = Path(source.partition(f"/{KERNELS}/")[0])
    work = os.path.commonpath([tree, folder])
    new_tree, new_folder = scratch / tree.relative_to(work), scratch / folder.relative_to(work)
    shutil.copytree(tree / "ggml", new_tree / "ggml")
    new_folder.mkdir(parents=True, exist_ok=True)
    (new_folder / "ggml").symlink_to(folder / "ggml")
    (new_folder / "compile_commands.json").write_text(database.replace(work, str(scratch)))
    return new_tree / KERNELS, new_folder


def failures(checks, targets, compile_commands):
    """For each target on which the smoke test fails, the first check that does."""
    found = {}
    for target in targets:
        last = checks.run(target, compile_commands, pairs=())[-1]
        if last.status == Status.SKIPPED:
            sys.exit(f"{last.name} was skipped: {last.detail}")
        if last.status == Status.FAILED:
            found[target] = f"{last.name}: {last.detail}"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--targets", nargs="+", default=["gfx1100", "gfx90a"])
    parser.add_argument("--rocm", default="", help="the version that made the build")
    parser.add_argument("--types", nargs="+", default=[], help="weight types, in place of all the default ones")
    parser.add_argument("--only", nargs="+", default=[""], help="the faults with one of these words in their names")
    options = parser.parse_args()
    seeds = [seed for seed in SEEDS if any(word in seed.name for word in options.only)]
    checks = SimulatedChecks(options.folder.resolve(), options.rocm, options.types)
    exact = 0
    with tempfile.TemporaryDirectory() as scratch:
        kernels, folder = copy_build(options.folder.resolve(), Path(scratch))
        for seed in seeds:
            path = kernels / seed.file
            sound = path.read_text()
            spoiled, count = re.subn(seed.old, seed.new, sound)
            if not count:
                sys.exit(f"{seed.name}: {seed.file} has no {seed.old}")
            path.write_text(spoiled)
            found = failures(checks, options.targets, folder / "compile_commands.json")
            path.write_text(sound)
            affected = [target for target in options.targets if re.match(seed.affects, target)]
            is_exact = list(found) == affected
            exact += is_exact
            print(f"{'caught' if is_exact else 'WRONG '} {seed.name}: affects {affected}, fails on {list(found)}")
            for text in found.values():
                print(f"    {text[:200]}")
            sys.stdout.flush()
    print(f"{exact} of {len(seeds)} were caught on just the targets that they affect")


if __name__ == "__main__":
    main()
