"""A patch's `when` and `needed_while`: reading them, and deciding them."""

import difflib
import re
from collections.abc import Callable, Iterable

from patchkit.errors import UsageError, suggest
from patchkit.ggml.gpus import TARGET_HINT, expand_targets, processor
from patchkit.ggml.layout import VARIANTS
from patchkit.ggml.setting import Setting
from patchkit.patching.model import Metadata
from patchkit.support.trees import Tree
from patchkit.support.versions import in_range, is_range

WHEN_KEYS = ("rocm", "variant", "gpu_targets")
NEED_KEYS = ("unmapped", "unlisted", "included", "miscalled", "misspelled")

_TRAILER = re.compile(r"(?i)(needed-while|when):[ \t]*(.*)")
Fail = Callable[[str, str], UsageError]


def condition_values(key: str, texts: list[str], fail: Fail) -> tuple[str, ...]:
    if not texts:
        raise fail(f"'{key}' has no value", "Give one, or remove it.")
    if key == "rocm":
        if not is_range(",".join(texts)):
            raise fail(f"'{','.join(texts)}' is not a version range", 'Write one such as ">=6.1,<7".')
        return (",".join(texts),)
    if key == "gpu_targets":
        try:
            return expand_targets(texts)
        except ValueError as error:
            raise fail(str(error), TARGET_HINT) from None
    for text in texts:
        if key == "variant" and text not in VARIANTS:
            raise fail(f"unknown variant '{text}'", suggest(text, VARIANTS))
        if key in NEED_KEYS and not re.fullmatch(r"[\w./+-]+", text, re.ASCII):
            raise fail(f"'{text}' is not a name", "Give the bare name, such as cudaEventCreate.")
    return tuple(texts)


def from_trailers(head: str, name: str, first_line: int, warn: Callable[[str], None]) -> Metadata:
    metadata = Metadata()
    for number, line in enumerate(head.split("\n"), first_line):
        if trailer := _TRAILER.match(line):
            is_when = trailer[1].lower() == "when"
            keys, found = (WHEN_KEYS, metadata.when) if is_when else (NEED_KEYS, metadata.needed_while)
            place = f"{name}:{number}: {trailer[1]}"
            text = re.sub(r"""[{}\[\]()"']""", " ", trailer[2]).strip()
            first_word = re.split(r"\W", text)[0]
            if is_when and not difflib.get_close_matches(first_word.lower(), keys):
                warn(f"{place}: not a condition that patchkit knows, so it holds")
            else:
                _read_trailer(text, keys, found, place)
    return metadata


def _read_trailer(text: str, keys: tuple[str, ...], found: dict[str, tuple[str, ...]], place: str) -> None:
    """`rocm <7, variant hipblas`, or the same with the punctuation that a rule has."""

    def fail(problem: str, hint: str) -> UsageError:
        return UsageError(f"{place}: {problem}", hint)

    unknown, *pairs = re.split(rf"(?<![\w./-])({'|'.join(keys)})(?![\w./-])\s*(?::|=(?!=))?", text)
    if unknown.strip() or not pairs:
        word = re.split(r"\W", unknown.strip())[0]
        raise fail(f"unknown condition '{word}'", suggest(word, keys))
    for key, value in zip(pairs[::2], pairs[1::2], strict=True):
        items = [item.strip() for item in re.split(r"[,;]" if key == "rocm" else r"[,;\s]", value)]
        found[key] = condition_values(key, [*found.get(key, ()), *filter(None, items)], fail)


def to_trailers(metadata: Metadata) -> list[str]:
    kinds = {"Needed-While": metadata.needed_while, "When": metadata.when}
    return [f"{kind}: {key}: {', '.join(values)}" for kind, found in kinds.items() for key, values in found.items()]


def describe(conditions: dict[str, tuple[str, ...]]) -> str:
    return "; ".join(f"{key}: {', '.join(values)}" for key, values in conditions.items())


def _any(answers: Iterable[bool | None]) -> bool | None:
    outcome: bool | None = False
    for answer in answers:
        if answer:
            return True
        outcome = None if answer is None else outcome
    return outcome


def when_holds(metadata: Metadata, setting: Setting) -> bool | None:
    """Every condition must hold. None where that cannot be decided."""
    when = metadata.when
    answers: list[bool | None] = []
    uses_no_rocm = setting.variant in ("cpu", "cuda")
    if "variant" in when:
        answers.append(setting.variant in when["variant"] if setting.variant else None)
    if "rocm" in when:
        answers.append(False if uses_no_rocm else in_range(setting.rocm, when["rocm"][0]) if setting.rocm else None)
    if "gpu_targets" in when:
        built = {name for target in setting.gpu_targets for name in (target, processor(target))}
        answers.append(False if uses_no_rocm else bool(built & set(when["gpu_targets"])) if built else None)
    return False if False in answers else None if None in answers else True


def still_needed(metadata: Metadata, tree: Tree, setting: Setting) -> bool | None:
    """Whether any of the faults that the patch cures is in the tree. None where that cannot be decided."""
    if not metadata.needed_while:
        return True
    from patchkit.ggml.faults import has_fault

    needs = metadata.needed_while.items()
    return _any(has_fault(tree, kind, name, setting) for kind, names in needs for name in names)
