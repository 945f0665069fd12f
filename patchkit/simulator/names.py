"""Makes kernels' names readable where the running program could not: libstdc++ knows less of mangling than clang."""

import re
from collections.abc import Iterable
from pathlib import Path

from patchkit.simulator.llvm import Llvm

_MANGLED = "_Z"
_NAMES_AT_ONCE = 500  # a command line holds that many
_PARAMETERS = re.compile(r"\((?:[^()]|\([^()]*\))*\)$")


class Names:
    def __init__(self, llvm: Llvm) -> None:
        self._llvm = llvm
        self._readable: dict[str, str] = {}

    def learn(self, names: Iterable[str]) -> None:
        """Many at once cost no more than one."""
        new = sorted({name for name in names if name.startswith(_MANGLED)} - self._readable.keys())
        for start in range(0, len(new), _NAMES_AT_ONCE):
            some = new[start : start + _NAMES_AT_ONCE]
            lines = self._llvm.run("llvm-cxxfilt", some, Path("/"), "a way to read kernels' names").splitlines()
            for name, line in zip(some, lines, strict=True):
                self._readable[name] = _PARAMETERS.sub("", line).removeprefix("void ")

    def readable(self, name: str) -> str:
        self.learn([name])
        return self._readable.get(name, name)
