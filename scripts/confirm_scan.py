"""Asks the compiler's front end about each error that the scan reports in real trees, and about its cure.

    python scripts/confirm_scan.py TREE ...

It compiles the sources that have an error, and ggml-cuda.cu for those in headers. Both ROCms must be installed.
"""

import sys
import tempfile
from pathlib import Path

from patchkit.build.resources import cores
from patchkit.events import Recorder
from patchkit.faults.detection import detect
from patchkit.faults.model import Problem, Verdict
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import GENERATIONS
from patchkit.ggml.setting import Setting
from patchkit.scan.compiler import USUAL_TARGET, TreeCompiler
from patchkit.scan.fixer import Fixer
from patchkit.stages.scan import require_layout, toolchain_for, view_for
from patchkit.support.trees import Folder


def judge(view: HipView, problems: list[Problem], compiler: TreeCompiler) -> str:
    files = {problem.finding.file for problem in problems}
    sources = [path for path in view.sources if path in files or Path(path).name == "ggml-cuda.cu"]
    judged = compiler.judged(view, problems)
    doubted = [problem.finding.symbol for problem in judged if problem.verdict != Verdict.CONFIRMED]
    left = compiler.errors(Fixer(view, (), None).fix().view, sources)
    lines = [f"{len(problems) - len(doubted)} of {len(problems)} confirmed; {len(left)} compile errors after the cures"]
    lines += [f"not confirmed: {symbol}" for symbol in doubted]
    lines += [f"left: {error.file}:{error.line}: {error.text}" for error in left[:5]]
    return "\n    ".join(lines)


def main(trees: list[str]) -> None:
    for folder in trees:
        tree = Folder(Path(folder))
        for rocm in GENERATIONS:
            setting = Setting(rocm=rocm, gpu_targets=(USUAL_TARGET,))
            toolchain = toolchain_for(setting, rocm) or sys.exit(f"ROCm {rocm} is not installed")
            view = view_for(tree, require_layout(tree), setting, toolchain)
            problems = [problem for _, problem in detect(view) if problem.is_error]
            verdict = "no error"
            if problems:
                with tempfile.TemporaryDirectory() as scratch:
                    compiler = TreeCompiler(toolchain, setting.gpu_targets, Path(scratch), cores(), Recorder())
                    verdict = judge(view, problems, compiler)
            print(f"{folder}, ROCm {rocm}: {verdict}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
