"""The demo's stage: a git repository of the toy fork, with three moments of its history, and a recipe for it."""

import shutil
from pathlib import Path

from patchkit.source.gitcommand import git
from patchkit.support.bundled import PACKAGE, bundled_root

TOY = PACKAGE / "demo_fork"
MAIN_FILE, SHIM = "ggml/src/ggml-cuda/ggml-cuda.cu", "ggml/src/ggml-cuda/vendors/hip.h"
RENAMING = {MAIN_FILE: [("ggml_cuda_copy2d_across_devices", "ggml_cuda_copy_rows_across_devices")]}
OWN_CURES = {
    MAIN_FILE: [
        ("        cudaMemcpy3DPeerParms box", "#if !defined(GGML_USE_HIP)\n        cudaMemcpy3DPeerParms box"),
        (
            "(&box, job.queue);\n",
            "(&box, job.queue);\n#else\n        return cudaMemcpy2DAsync(job.to, job.pitch, job.from, job.pitch, "
            "job.width, job.rows, cudaMemcpyDefault, job.queue);\n#endif\n",
        ),
    ],
    SHIM: [
        ("#define cudaEventCreateWithFlags", "#define cudaEventCreate hipEventCreate\n#define cudaEventCreateWithFlags")
    ],
}
_RECIPE = "patchkit: 1\nsource:\n  git: fork\n  pin: v1\npatches: [patches]\n"


def set_stage(folder: Path) -> None:
    """Makes `fork`, with the tags v1, renamed and v2; `patches`; and `toy.yaml`."""
    fork = folder / "fork"
    (fork / ".git").mkdir(parents=True)
    git(fork / ".git", "init", "--quiet", "--bare", "--template=")
    identity = ("-c", "user.name=patchkit demo", "-c", "user.email=demo@patchkit.invalid", "-c", "core.autocrlf=false")
    for tag, edits in (("v1", {}), ("renamed", RENAMING), ("v2", OWN_CURES)):
        shutil.copytree(TOY, fork, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for path, replacements in edits.items():
            text = (fork / path).read_text()
            for old, new in replacements:
                text = text.replace(old, new)
            (fork / path).write_text(text)
        for step in (
            ("add", "--all", "--force", ":/"),
            ("commit", "--quiet", "--no-gpg-sign", "-m", tag),
            ("update-ref", f"refs/tags/{tag}", "HEAD"),
        ):
            git(fork / ".git", *identity, f"--work-tree={fork}", *step)
    git(fork / ".git", f"--work-tree={fork}", "read-tree", "-u", "--reset", "v1")
    shutil.copytree(bundled_root() / "patches/turboquant", folder / "patches", copy_function=shutil.copyfile)
    (folder / "toy.yaml").write_text(_RECIPE)
