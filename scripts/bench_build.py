"""The preflight and builds, beside plain CMake and Ninja on the same tree. About 50 minutes on 2 cores.

Usage: bench_build.py EMPTY_FOLDER. It needs a toolchain, and uses compiler and preflight caches of its own.
"""

import os
import resource
import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path

from elftools.elf.elffile import ELFFile
from releases import Cost, measured, release

from patchkit.build.compile import compile_targets
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.events import Recorder
from patchkit.recipe.build import Build
from patchkit.smoke.code_objects import fat_binary
from patchkit.support import process
from patchkit.support.bundled import bundled_recipes
from patchkit.support.cache import cache_root
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.select import select

TOOLS = ["llama-quantize", "llama-perplexity"]
FIRST = Path("one/build/hipblas-gfx1100")
SECOND = Path("two/build/hipblas-gfx1100")
ONE_SOURCE = "ggml/src/ggml-cuda/ggml-cuda.cu"
RULE = "edits:\n- {{file: {file}, match: '#include \"ggml-cuda.h\"', insert_after: 'int patchkit_bench = {value};'}}\n"


def patchkit(*arguments: str) -> Cost:
    with measured() as cost:
        subprocess.run([sys.executable, "-m", "patchkit", *arguments, "-q"], check=True)
    return cost


def device_code(path: Path) -> bytes:
    """The machine code of an object's kernels."""
    bundle = fat_binary(path) or b""
    if b"\x7fELF" not in bundle:
        return b""
    section = ELFFile(BytesIO(bundle[bundle.index(b"\x7fELF") :])).get_section_by_name(".text")
    return section.data() if section else b""


def compiled(build: Path) -> list[str]:
    """The sources that the last build did not find in the compiler cache."""
    entries = (build / "ccache.log").read_text().split("# ")[1:]
    return [Path(entry.splitlines()[0]).name for entry in entries if "\ncache_miss" in entry]


def use_private_cache(folder: Path) -> None:
    shared = cache_root()
    folder.mkdir()
    for part in ("toolchains", "sources", "names"):
        if (shared / part).exists():
            (folder / part).symlink_to(shared / part)
    os.environ["PATCHKIT_CACHE"] = str(folder)


def apply(work_dir: str, until: str, *flags: str) -> Cost:
    return patchkit("apply", "r.yaml", f"--work-dir={work_dir}", f"--until={until}", *flags)


def write_patch(value: int) -> None:
    Path("patches").mkdir(exist_ok=True)
    Path("patches/one.yaml").write_text(RULE.format(file=ONE_SOURCE, value=value))


def build_cold() -> tuple[Cost, Cost]:
    """The preflight alone, and everything up to the build."""
    configured = apply("one", "preflight", "--skip=preflight")
    preflight = apply("one", "preflight")
    print(f"cold preflight: {preflight}", flush=True)
    parts = [configured, preflight, apply("one", "build")]
    cold = Cost(sum(part.wall for part in parts), sum(part.cpu for part in parts))
    print(f"cold apply --until build: {cold}", flush=True)
    return preflight, cold


def build_again(cold: Cost) -> None:
    print(f"nothing changed: {apply('one', 'build')}", flush=True)
    warm = apply("two", "build")
    print(f"new work folder: {warm}, {warm.wall / cold.wall:.1%} of cold; compiled {compiled(SECOND)}", flush=True)
    write_patch(2)
    print(f"preflight, one changed file: {apply('two', 'preflight')}")
    apply("two", "build")
    print(f"build, one changed patch: compiled {compiled(SECOND)}", flush=True)


def build_second_family(home: Path, toolchain: Toolchain) -> None:
    """Only its host objects, which should all come from the cache."""
    apply("two", "preflight", "--skip=preflight", "--gpu-targets=gfx1030")
    other = BuildFolder(Build(), toolchain, home / "two/src", home / "two/build/hipblas-gfx1030")
    objects = [str(path.relative_to(FIRST)) for path in FIRST.rglob("*.o")]
    hosts = [name for name in objects if not name.endswith(".cu.o") and "CompilerId" not in name]
    compile_targets(other, hosts, cores(), Recorder())
    print(f"second GPU family: {len(compiled(other.folder))} of {len(hosts)} host objects compiled again", flush=True)


def build_plainly(home: Path, toolchain: Toolchain) -> Cost:
    # The same relative place for the source, and the same file names in the code, so that objects can be compared.
    shutil.copytree(home / "one/src", home / "plain/src", symlinks=True)
    flags = ["-DGGML_HIP=ON", "-DGPU_TARGETS=gfx1100", f"-DCMAKE_HIP_COMPILER={toolchain.gpu_compiler}"]
    flags += ["-DLLAMA_OPENSSL=OFF", "-DGGML_CCACHE=OFF", f"-DCMAKE_HIP_FLAGS=-fmacro-prefix-map={home}/plain=../.."]
    flags += ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DLLAMA_USE_PREBUILT_UI=OFF"]
    configure = ["cmake", "-S", "src", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", *flags]
    with measured() as cost:
        for argv in (configure, ["cmake", "--build", "build", "-j", str(cores()), "--target", *TOOLS]):
            result = process.run(toolchain.command(argv, home / "plain"))
            assert result.ok, result.tail()
    return cost


def main(home: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    os.chdir(home)
    release()  # fetched before the clock starts
    toolchain = select("hipblas", "", ("gfx1100",), Recorder())
    print(toolchain, flush=True)
    use_private_cache(home / "cache")
    write_patch(1)
    recipe = bundled_recipes()["llama-cpp-python-rocm"].read_text().replace("[turboquant]", "[patches]")
    Path("r.yaml").write_text(recipe.replace("[llama-server]", f"[{', '.join(TOOLS)}]"))

    preflight, cold = build_cold()
    build_again(cold)
    build_second_family(home, toolchain)
    plain = build_plainly(home, toolchain)
    print(f"plain CMake and Ninja: {plain}; largest compiler {largest_child()} MB")
    for name, cost in (("cold preflight", preflight), ("cold apply", cold)):
        print(f"{name} against plain: {cost.wall / plain.wall:.3f} of the time, {cost.cpu / plain.cpu:.3f} of the CPU")
    objects = [path.relative_to(FIRST) for path in FIRST.rglob("*.cu.o")]
    differing = [path.name for path in objects if device_code(FIRST / path) != device_code("plain/build" / path)]
    print(f"device code differs in {len(differing)} of {len(objects)} objects: {differing}")


def largest_child() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
