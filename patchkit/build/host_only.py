"""A build without GPU code, for the simulator, which compiles kernels from the source.

The compile commands stay those of a whole build, so that the simulator's cache serves both. A launcher adds the flags.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.build.ninja import read_graph
from patchkit.ggml.layout import find_layout
from patchkit.support.trees import Tree

FOLDER = "verify"
"""Of the work folder. No other command takes binaries from there."""
NO_DOWNLOADS = dict.fromkeys(("LLAMA_BUILD_UI", "LLAMA_USE_PREBUILT_UI", "LLAMA_CURL", "LLAMA_OPENSSL"), "OFF")
"""No check needs the server's web page, or a way to fetch models."""
_LAUNCHER = "patchkit-host-only"
_NO_CODE = "patchkit-no-gpu-code"
# The targets are left out, since the host code is the same for each, and the compiler cache should know it.
# ggml's CPU code computes every reference, so it stays optimised. So does the file that walks graphs: forks read
# through null pointers there, in loads that a real build drops. The rest only sets work up.
# Without optimisation, GCC 15 and later would turn on checks of the C++ library that a real build lacks.
_SCRIPT = """\
#!/bin/sh
for word; do
    shift
    case $word in --offload-arch=*) ;; *) set -- "$@" "$word" ;; esac
done
case " $* " in
    *"/ggml-cuda.cu "*) level= ;;
    *) level=-O0 ;;
esac
case " $* " in
    *" -x hip "* | *" -xhip "*)
        exec {ccache} "$@" $level -w --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang {no_code} ;;
    *" -c "{ggml}/*) exec {ccache} "$@" ;;
esac
exec {ccache} "$@" -O0 -D_GLIBCXX_NO_ASSERTIONS -w
"""


def write_launcher(built: BuildFolder, tree: Tree) -> Path:
    layout = find_layout(tree)
    ggml = built.top / layout.sources if layout else built.top
    (built.folder / _NO_CODE).write_text("none")
    ccache = shlex.quote(built.toolchain.which("ccache") or "env")
    script = built.folder / _LAUNCHER
    script.write_text(_SCRIPT.format(ccache=ccache, ggml=shlex.quote(str(ggml)), no_code=_NO_CODE))
    script.chmod(0o755)
    return script


def ggml_targets(built: BuildFolder) -> list[str]:
    """The GPU's back end comes first. A back end that is loaded at run time is no dependency of the rest."""
    known = read_graph(built).targets
    libraries = [name for name in known if re.fullmatch(r"ggml(-base|-cpu(-\w+)?|-hip)?", name)]
    return sorted(libraries, key=lambda name: (name != "ggml-hip", name)) or ["all"]


def tool_targets(built: BuildFolder, tools: Sequence[str]) -> list[str]:
    """Those of `tools` that the tree has."""
    known = read_graph(built).targets
    return [name for tool in tools for name in dict.fromkeys([tool, tool.removeprefix("llama-")]) if name in known]
