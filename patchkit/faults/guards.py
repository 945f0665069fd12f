"""Cures that keep code away from HIP, where something else can take its place."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from patchkit.faults.model import Anchored, Cure, Rewrite, Round
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.c.conditions import Branch
from patchkit.syntax.c.definitions import enclosing_function
from patchkit.syntax.c.statements import Statement, statements_around
from patchkit.syntax.c.tokens import Token, line_start, tokenize, words
from patchkit.syntax.splice import Splice, ends_line, indentation, starts_line

# A branch may be taken out only if it is a faster way to do what the code after it does anyway. A name shows that
# only where it asks about the hardware: for access to a peer, or whether a kind of GPU has a feature.
_ASKS_FOR_PEER_ACCESS = ({"peer", "access"}, {"p2p"})
_ASKS_THE_GPU = re.compile(r"\b\w+_(available|supported)\s*\(\s*cc\s*\)")
_NEGATED = re.compile(r"!(?!=)|\|\||==\s*(0|false)\b|\b(not|or)\b")
_NEGATING_WORDS = {"no", "not", "without", "disable", "disabled", "unsupported", "unavailable", "failed", "denied"}
_GIVING_UP = ("GGML_ABORT", "GGML_ASSERT", "abort", "assert", "throw", "exit", "}")
_TESTS_NVIDIA = re.compile(r"\b(__CUDA_ARCH__|CUDART_VERSION|CUDA_VERSION|__CUDACC_VER_\w+)\b")
_DOES_NOTHING = re.compile(r"\bGGML_UNUSED\w*\s*\([^;]*;|\(\s*void\s*\)[^;]*;")
_NO_FALLBACK = re.compile(r"\b(NO_DEVICE_CODE|GGML_ABORT|__trap|error)\b")


def edits_by_function(places: list[Place], match: str, action: str, text: str = "") -> tuple[Anchored, ...]:
    counts: Counter[tuple[str, str | None]] = Counter()
    for place in places:
        function = enclosing_function(place.file.text, place.offset)
        counts[place.file.path, function.name if function else None] += 1
    return tuple(Anchored(file, match, action, text, within, count) for (file, within), count in counts.items())


def statements_at(place: Place) -> tuple[list[Token], list[Statement]]:
    """The tokens of the function around `place`, and the statements around it, innermost first."""
    function = enclosing_function(place.file.text, place.offset)
    if function is None:
        return [], []
    code = [token for token in tokenize(place.file.text, function.start, function.end) if not token.directive]
    return code, statements_around(code, place.offset, place.offset)


def _tests_a_capability(condition: str) -> bool:
    names = [{word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+", name)} for name in words(condition)]
    if _NEGATED.search(condition) or any(name & _NEGATING_WORDS for name in names):
        return False
    asks_for_peer = any(asking <= name for asking in _ASKS_FOR_PEER_ACCESS for name in names)
    return asks_for_peer or bool(_ASKS_THE_GPU.search(condition))


def has_fallback(place: Place) -> bool:
    """The use is in `if (capability) { ... }`, and an `else` or, after its `return`, more work follows."""
    code, statements = statements_at(place)
    branches = [statement for statement in statements if code[statement.first].text == "if"]
    if not branches:
        return False
    branch = branches[0]
    call = call_arguments(place.file.code, code[branch.first].end)
    if call is None or place.offset < call[1]:
        return False
    if not _tests_a_capability(",".join(call[0])):
        return False
    if branch.else_at is not None:
        otherwise = [token.text for token in code[branch.else_at + 1 : branch.last + 1] if token.text != "{"]
        return otherwise[0] not in (*_GIVING_UP, "return")
    body = " ".join(token.text for token in code[branch.first : branch.last + 1])
    rest = [token.text for token in code[branch.last + 1 :]]
    does_work = rest[0] not in _GIVING_UP and "(" in rest
    return does_work and bool(re.search(r"[;{}] return [^;]*; }$", body))


def fast_path_guard(name: str, places: list[Place], needed_while: Mapping[str, tuple[str, ...]]) -> Iterator[Cure]:
    if places and all(map(has_fallback, places)):
        why = f"Keep the branch that uses {name} out of HIP and MUSA builds.\n\n"
        why += "HIP has no such name. The code after the branch takes over."
        edits = edits_by_function(places, name, "guard")
        yield Cure(
            f"guard-{name}",
            why,
            needed_while,
            edits,
            review="HIP takes the slower path after the branch",
            round=Round.BRANCHES,
        )


def nvidia_branch(place: Place) -> Branch | None:
    """The innermost branch around `place` that a test of NVIDIA's versions chose, if it has an alternative."""
    for branch in place.branches:
        tests = [directive for directive in branch.chain if directive.name in ("if", "elif")]
        has_else = branch.chain[-2].name == "else"
        if has_else and tests and _TESTS_NVIDIA.search(tests[0].argument):
            return branch
    return None


def _switched(view: HipView, place: Place, branch: Branch) -> tuple[Rewrite, str]:
    """The edit that sends HIP to the neighbouring branch, and that branch's code."""
    is_hip = f"defined({view.hip_macro})"
    if branch.opening.name == "else":
        other = branch._replace(number=0)  # the newest, by custom
        test, addition = other.opening, f"{is_hip} || "
    else:
        other = branch._replace(number=branch.number + 1)
        test, addition = branch.opening, f"!{is_hip} && "
    code = place.file.code
    start = code.index(test.name, test.start) + len(test.name)
    end = test.start + len(code[test.start : test.end].rstrip())
    splice = Splice(start, end, f" {addition}({place.file.text[start:end].strip()})")
    return Rewrite(place.file.path, splice), code[other.opening.end : other.closing.start]


def other_branch(
    view: HipView, name: str, places: list[Place], needed_while: Mapping[str, tuple[str, ...]]
) -> Iterator[Cure]:
    """To the preprocessor, HIP is the oldest CUDA on the newest GPU. The other branch may suit it better."""
    switches = {}
    for place in places:
        branch = nvidia_branch(place)
        if branch is None or (branch.opening.name not in ("if", "elif", "else")):
            return
        rewrite, exposed = _switched(view, place, branch)
        if _NO_FALLBACK.search(exposed) or not _DOES_NOTHING.sub("", exposed).strip():
            return
        switches[rewrite] = exposed
    if switches:
        why = f"Have HIP compile the other branch in place of {name}.\n\n"
        why += "The #if tests CUDA's version or architecture, which HIP does not define."
        yield Cure(
            f"other-branch-for-{name.strip('_').replace(' ', '-')}",
            why,
            needed_while,
            rewrites=tuple(switches),
            review="HIP compiles the other branch of an #if",
            exposes="\n".join(switches.values()),
            round=Round.BRANCHES,
        )


def by_back_end(view: HipView, text: str, start: int, end: int, for_hip: str) -> Splice:
    """HIP gets another statement in place of the one from `start` to `end`."""
    indent = indentation(text, start)
    guarded = f"#if defined({view.hip_macro})\n{indent}{for_hip}\n#else\n{indent}{text[start:end]}\n#endif"
    if starts_line(text, start):
        start = line_start(text, start)
    else:
        guarded = f"\n{guarded}"
    if not ends_line(text, end):
        guarded += f"\n{indent}"
    return Splice(start, end, guarded)
