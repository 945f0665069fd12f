"""What is known of a simulated card's kernels: which the build has, where they are defined, and which have run."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from patchkit.simulator.catalogue import Symbol, template_of
from patchkit.simulator.findings import Line
from patchkit.simulator.simulator import Simulator
from patchkit.support.files import decode
from patchkit.support.wording import listed
from patchkit.syntax.c.masking import code_only
from patchkit.syntax.c.tokens import line_number

_TYPE_ID = re.compile(r"\(ggml_type\)(\d+)")
_FUNCTION_ARGUMENT = re.compile(r"&\((\w+)\([^()]*\)\)")
_MOST_NAMED = 6


def readable(text: str, type_names: Mapping[int, str]) -> str:
    """In a kernel's template arguments, a ggml type is a number, and a function has all its parameters."""
    text = _TYPE_ID.sub(lambda found: type_names.get(int(found[1]), found[0]), text)
    return _FUNCTION_ARGUMENT.sub(r"\1", text)


@dataclass
class KernelLedger:
    simulator: Simulator
    type_names: Mapping[int, str]
    catalogue: list[Symbol] = field(default_factory=list)
    """Known once the operations suite has run."""
    executed: set[str] = field(default_factory=set)
    _definitions: dict[str, Line] = field(default_factory=dict)

    def readable(self, text: str) -> str:
        return readable(text, self.type_names)

    @cached_property
    def _by_template(self) -> dict[str, list[Symbol]]:
        found: dict[str, list[Symbol]] = {}
        for kernel in self.catalogue:
            if kernel.is_kernel:
                found.setdefault(kernel.template, []).append(kernel)
        return found

    def definition_of(self, template: str) -> Line:
        """Its file is empty where it is not found."""
        if template not in self._definitions:
            self._definitions[template] = Line("", 0)
            name, sources = template.rpartition("::")[2], self.simulator.sources
            definition = re.compile(rf"__global__[^;{{}}]*?\b({re.escape(name)})\s*\(")
            for kernel in self._by_template.get(template, [])[:1]:
                for path in sources.files_of(sources.command(kernel.siblings)):
                    text = decode(path.read_bytes())
                    if name in text and (found := definition.search(code_only(text))):
                        self._definitions[template] = Line(str(path), line_number(text, found.start(1)))
        return self._definitions[template]

    def coverage(self, type_ids: Collection[int], patched: Collection[Path]) -> str:
        ran = set(map(template_of, self.executed)) & set(self._by_template)
        instances = {kernel.readable for kernels in self._by_template.values() for kernel in kernels}
        text = f"{len(ran)} of {len(self._by_template)} kernel templates ran"
        text += f", in {len(self.executed & instances)} of {len(instances)} instances"
        idle = self.idle_templates()
        if of_patches := [name for name in idle if patched and Path(self.definition_of(name).file) in patched]:
            text += f". Did not run, and in a patched file: {listed(of_patches, _MOST_NAMED)}"
        untried = sorted(self._typed(instances, type_ids) - self._typed(self.executed, type_ids))
        if untried:
            text += f". Did not run, for a type under test: {listed(untried, _MOST_NAMED)}"
        return text

    def idle_templates(self) -> list[str]:
        return sorted(set(self._by_template) - set(map(template_of, self.executed)))

    def _typed(self, kernels: Collection[str], type_ids: Collection[int]) -> set[str]:
        """A type is an argument of the template, or a part of its name or of an argument's."""
        found = set()
        for number in type_ids:
            name = self.type_names[number]
            mention = re.compile(rf"(?i)\(ggml_type\){number}\b|(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])")
            found |= {f"{template_of(kernel)} ({name})" for kernel in kernels if mention.search(kernel)}
        return found
