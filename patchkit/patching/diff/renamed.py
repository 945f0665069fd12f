"""Tells a function's new name from the name of a sibling, such as the same kernel for another type."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+")
_VERSION = re.compile(r"v\d+")
# Words that tell siblings apart: back ends, directions, operations and types. So do digits and single letters.
_VARIANT_WORDS = frozenset(
    """cpu gpu cuda hip rocm musa metal vulkan vk sycl opencl cl cann rpc blas amd nvidia arm neon avx sse
    host device peer to from in out src dst input output up down left right first second third last next prev
    begin end start stop get set read write load store save send recv push pop open close alloc free init destroy
    lock unlock encode decode encoder decoder forward backward back fwd bwd sync async fast slow min max
    add sub mul div row rows col cols key value float double half int long small large""".split()
)
# Words that say nothing of what a function does.
_FILLERS = frozenset("impl internal inner helper private static core base main func fn ex ext old new legacy".split())
# `batch` and `batches` are one word, and so are `eval` and `evaluate`. A shorter stem is shared by chance.
_SHORTEST_STEM = 4


def is_new_name(old: str, new: str, others: Iterable[str]) -> bool:
    """Whether `new` reads as `old` renamed, and does so better than any of the file's `others`."""
    score = _likeness(old, new)
    if not score or any(map(_is_variant_word, _own_words(old, new) + _own_words(new, old))):
        return False
    if _differ_in_subject(old, new):
        return False
    return all(_likeness(old, other) < score for other in others if other != new)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_same_word(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return one == other or (long.isalpha() and len(short) >= _SHORTEST_STEM and long.startswith(short))


def _own_words(name: str, other: str) -> list[str]:
    other_words = _words(other)
    return [word for word in _words(name) if not any(_is_same_word(word, twin) for twin in other_words)]


def _is_variant_word(word: str) -> bool:
    if _VERSION.fullmatch(word):
        return False
    return word in _VARIANT_WORDS or len(word) == 1 or not word.isalpha()


def _differ_in_subject(old: str, new: str) -> bool:
    """As `op_relu` and `op_gelu` do, or two methods of a class: each ends in a word of its own that means something."""
    for name, other in ((old, new), (new, old)):
        last = _words(name)[-1]
        if last in _FILLERS or _VERSION.fullmatch(last) or last not in _own_words(name, other):
            return False
    return True


def _likeness(old: str, new: str) -> float:
    """The share of words that they have in common; 0 where that is too little for a rename."""
    dropped = _own_words(old, new)
    gained = _own_words(new, old)
    common = len(_words(old)) - len(dropped)
    longest = max(len(_words(old)), len(_words(new)), 1)
    # Where a word gave way to another, one common word may be no more than the project's prefix.
    if 2 * common < longest or (dropped and gained and common < 2):
        return 0
    return common / longest
