"""What cannot be had here, as files: AMD's own ROCm, its wheel index, and a kernel that has AMD cards."""

import lzma
import zipfile
from pathlib import Path

from helpers import write

from patchkit.toolchain import cards
from patchkit.toolchain.providers import installed

COMPILER = "#!/bin/sh\n: > probe.o\n"
# Like the real one, it unpacks when told to, and links in the kernel data of the device wheels that are there.
_ROCM_SDK = """\
import pathlib, shutil, sys
def main():
    site = pathlib.Path(__file__).parent
    root = site / "_rocm_sdk_devel"
    if sys.argv[1] == "init":
        for part in ("_devel", "_device"):
            if (site / part).exists():
                shutil.copytree(site / part, root, dirs_exist_ok=True)
        (root / "lib/llvm/bin/clang++").chmod(0o755)
    else:
        print(root)
"""


def rocm_files(hip, release=None, chips=()):
    major, minor = hip.split(".")
    files = {
        "include/hip/hip_version.h": (
            f"#define HIP_VERSION_MAJOR {major}\n#define HIP_VERSION_MINOR {minor}\n#define HIP_VERSION_PATCH 51831\n"
        ),
        "include/hipblas/hipblas.h": "",
        "include/rocblas/rocblas.h": "",
        "lib/llvm/bin/clang++": COMPILER,
    }
    if release:
        files[".info/version"] = f"{release}-56\n"
    return files | data_files(chips)


def data_files(chips):
    return {f"lib/rocblas/library/TensileLibrary_lazy_{chip}.dat": "" for chip in chips}


def rocm_folder(name, hip, release=None, chips=()):
    """Its compiler passes the probe, and does nothing else."""
    folder = write(name, rocm_files(hip, release, chips)).absolute()
    (folder / "lib/llvm/bin/clang++").chmod(0o755)
    return folder


def installed_rocms(monkeypatch, *folders):
    """These are all that the machine has."""
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setattr(installed, "_prefixes", lambda recorder: [("/opt", folder) for folder in folders])


def machine(monkeypatch, versions, devices=("dev/kfd", "dev/dri/renderD128")):
    """`versions` are the kernel's: 110000 is gfx1100. Node 0 is the CPU."""
    files = dict.fromkeys(devices, "")
    for node, version in enumerate([0, *versions]):
        properties = f"gfx_target_version {version}\ndrm_render_minor 128\nunique_id {0xABC0 + node}\n"
        files[f"sys/class/kfd/kfd/topology/nodes/{node}/properties"] = properties
    monkeypatch.setattr(cards, "MACHINE", write("machine", files).absolute())


def wheel(index, name, version, files=None, metadata="", scripts=""):
    stem = f"{name.replace('-', '_')}-{version}"
    records = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": f"[console_scripts]\n{scripts}",
        "RECORD": "",
    }
    Path(index, name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(Path(index, name, f"{stem}-py3-none-any.whl"), "w") as archive:
        for path, text in (files or {}).items():
            archive.writestr(path, text)
        for path, text in records.items():
            archive.writestr(f"{stem}.dist-info/{path}", text)


def amd_release(index, release, hip, chips):
    """The wheels of one release, with the names and extras that AMD's have."""
    parts = {
        "libraries": {},
        "devel": {f"_devel/{path}": text for path, text in rocm_files(hip, release).items()},
    }
    for chip in chips:
        parts[f"device-{chip}"] = {f"_device/{path}": text for path, text in data_files([chip]).items()}
    metadata = ""
    for extra, files in parts.items():
        wheel(index, f"rocm-sdk-{extra}", release, files)
        metadata += f'Provides-Extra: {extra}\nRequires-Dist: rocm-sdk-{extra}=={release}; extra == "{extra}"\n'
    wheel(index, "rocm", release, {"rocm_sdk.py": _ROCM_SDK}, metadata, "rocm-sdk = rocm_sdk:main\n")


def debian_lists(mirror, **suites):
    """Only the lists of packages; each suite is its ROCm version and its chips."""
    for suite, (version, chips) in suites.items():
        text = (
            f"Package: libamdhip64-dev\nVersion: {version}-1~exp1\n\nPackage: libhipblas-dev\nVersion: {version}-1\n\n"
            f"Package: librocblas5\nVersion: {version}-1\nX-Rocm-Gpu-Architecture: {chips}\n"
        )
        write(mirror, {f"dists/{suite}/main/binary-amd64/Packages.xz": lzma.compress(text.encode())})
