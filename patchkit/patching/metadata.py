"""A patch's `when` and `needed_while`: reading them, and deciding them."""

import difflib
import re
from collections.abc import Callable

from patchkit.errors import UsageError, suggest
from patchkit.ggml.gpus import TARGET_HINT, expand_targets, processor
from patchkit.ggml.layout import VARIANTS
from patchkit.ggml.setting import Setting
from patchkit.patching.model import Metadata
from patchkit.support.trees import Tree
from patchkit.support.versions import in_range, is_range

WHEN_KEYS = ("rocm", "variant", "gpu_targets")
NEED_KEYS = ("unmapped", "unlisted", "included", "miscalled", "misspelled", "fault", "absent")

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
        if key == "absent" and "/" not in text.strip("/"):
            raise fail(f"'{text}' is not a file and a word", "Write PATH/WORD, such as ggml/src/ggml.c/ggml_roll.")
        if key == "fault":
            _check_kind(text.partition("/")[0], fail)
    return tuple(texts)


def _check_kind(kind: str, fail: Fail) -> None:
    from patchkit.faults.presence import scanned_kinds

    if kind not in scanned_kinds():
        raise fail(f"the scan reports no fault of the kind '{kind}'", suggest(kind, scanned_kinds()))


def from_trailers(head: str, name: str, first_line: int, warn: Callable[[str], None]) -> Metadata:
    metadata = Metadata()
    for number, line in enumerate(head.split("\n"), first_line):
        trailer = _TRAILER.match(line)
        if trailer is None:
            continue
        place = f"{name}:{number}: {trailer[1]}"
        text = re.sub(r"""[{}\[\]()"']""", " ", trailer[2]).strip()
        first_word = re.split(r"\W", text)[0]
        if trailer[1].lower() != "when":
            _read_trailer(text, NEED_KEYS, metadata.needed_while, place)
        elif difflib.get_close_matches(first_word.lower(), WHEN_KEYS):
            _read_trailer(text, WHEN_KEYS, metadata.when, place)
        else:  # a description may well have a line of prose that starts with "When:"
            warn(f"{place}: not a condition that patchkit knows, so it is ignored")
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
        separator = r"[,;\s]"
        if key == "rocm":
            separator = "[,;]"  # as in `>= 6.1`
        items = [item.strip() for item in re.split(separator, value)]
        found[key] = condition_values(key, [*found.get(key, ()), *filter(None, items)], fail)


def to_trailers(metadata: Metadata) -> list[str]:
    kinds = {"Needed-While": metadata.needed_while, "When": metadata.when}
    return [f"{kind}: {key}: {', '.join(values)}" for kind, found in kinds.items() for key, values in found.items()]


def describe(conditions: dict[str, tuple[str, ...]]) -> str:
    return "; ".join(f"{key}: {', '.join(values)}" for key, values in conditions.items())


def _condition_holds(key: str, values: tuple[str, ...], setting: Setting) -> bool | None:
    if key == "variant":
        return setting.variant in values if setting.variant else None
    if setting.variant in ("cpu", "cuda"):
        return False
    if key == "rocm" and setting.rocm:
        return in_range(setting.rocm, values[0])
    if key == "gpu_targets" and setting.gpu_targets:
        return any(target in values or processor(target) in values for target in setting.gpu_targets)
    return None


def when_holds(metadata: Metadata, setting: Setting) -> bool | None:
    """Every condition must hold. None where that cannot be decided."""
    answers = [_condition_holds(key, values, setting) for key, values in metadata.when.items()]
    if False in answers:
        return False
    if None in answers:
        return None
    return True


def still_needed(metadata: Metadata, tree: Tree, setting: Setting) -> bool | None:
    """Whether any of the faults that the patch cures is in the tree. None where that cannot be decided."""
    if not metadata.needed_while:
        return True
    # Imported here, so that a series without `needed_while` loads neither the checks nor the C parser.
    from patchkit.faults.presence import has_fault

    outcome: bool | None = False
    for key, names in metadata.needed_while.items():
        for name in names:
            answer = has_fault(tree, key, name, setting)
            if answer:
                return True
            if answer is None:
                outcome = None
    return outcome
