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
from patchkit.toolchain.select import select

TOOLS = ["llama-quantize", "llama-perplexity"]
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


def main(home: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    os.chdir(home)
    release()  # fetched before the clock starts
    toolchain = select("hipblas", "", ("gfx1100",), Recorder())
    use_private_cache(home / "cache")
    Path("patches").mkdir()
    Path("patches/one.yaml").write_text(RULE.format(file=ONE_SOURCE, value=1))
    recipe = bundled_recipes()["llama-cpp-python-rocm"].read_text().replace("[turboquant]", "[patches]")
    Path("r.yaml").write_text(recipe.replace("[llama-server]", f"[{', '.join(TOOLS)}]"))
    first, second = (Path(name, "build/hipblas-gfx1100").absolute() for name in ("one", "two"))

    configured = patchkit("apply", "r.yaml", "--work-dir=one", "--until=preflight", "--skip=preflight")
    preflight = patchkit("apply", "r.yaml", "--work-dir=one", "--until=preflight")
    print(f"cold preflight: {preflight}", flush=True)
    built = patchkit("apply", "r.yaml", "--work-dir=one", "--until=build")
    cold = Cost(*(sum(getattr(c, key) for c in (configured, preflight, built)) for key in ("wall", "cpu")))
    print(f"cold apply --until build: {cold}", flush=True)
    print(f"nothing changed: {patchkit('apply', 'r.yaml', '--work-dir=one', '--until=build')}", flush=True)
    warm = patchkit("apply", "r.yaml", "--work-dir=two", "--until=build")
    print(f"new work folder: {warm}, {warm.wall / cold.wall:.1%} of cold; compiled {compiled(second)}", flush=True)
    Path("patches/one.yaml").write_text(RULE.format(file=ONE_SOURCE, value=2))
    print(f"preflight, one changed file: {patchkit('apply', 'r.yaml', '--work-dir=two', '--until=preflight')}")
    patchkit("apply", "r.yaml", "--work-dir=two", "--until=build")
    print(f"build, one changed patch: compiled {compiled(second)}", flush=True)

    patchkit("apply", "r.yaml", "--work-dir=two", "--until=preflight", "--skip=preflight", "--gpu-targets=gfx1030")
    other = BuildFolder(Build(), toolchain, home / "two/src", home / "two/build/hipblas-gfx1030")
    hosts = [str(path.relative_to(first)) for path in first.rglob("*.o") if not path.name.endswith(".cu.o")]
    hosts = [name for name in hosts if "CompilerId" not in name]
    compile_targets(other, hosts, cores(), Recorder())
    print(f"second GPU family: {len(compiled(other.folder))} of {len(hosts)} host objects compiled again", flush=True)

    def plainly(*argv: str) -> None:
        result = process.run(toolchain.command(argv, home / "plain"))
        assert result.ok, result.tail()

    # The same relative place for the source, and the same file names in the code, so that objects can be compared.
    shutil.copytree(home / "one/src", home / "plain/src", symlinks=True)
    flags = ["-DGGML_HIP=ON", "-DGPU_TARGETS=gfx1100", f"-DCMAKE_HIP_COMPILER={toolchain.gpu_compiler}"]
    flags += ["-DLLAMA_OPENSSL=OFF", "-DGGML_CCACHE=OFF", f"-DCMAKE_HIP_FLAGS=-fmacro-prefix-map={home}/plain=../.."]
    with measured() as plain:
        plainly("cmake", "-S", "src", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", *flags)
        plainly("cmake", "--build", "build", "-j", str(cores()), "--target", *TOOLS)
    print(f"plain CMake and Ninja: {plain}; largest compiler {largest_child()} MB")
    for name, cost in (("cold preflight", preflight), ("cold apply", cold)):
        print(f"{name} against plain: {cost.wall / plain.wall:.3f} of the time, {cost.cpu / plain.cpu:.3f} of the CPU")
    objects = [path.relative_to(first) for path in first.rglob("*.cu.o")]
    differing = [p.name for p in objects if device_code(first / p) != device_code(home / "plain/build" / p)]
    print(f"device code differs in {len(differing)} of {len(objects)} objects: {differing}")


def largest_child() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
