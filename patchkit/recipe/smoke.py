"""A recipe's `smoke`."""

from dataclasses import dataclass

from patchkit.recipe.values import read_words
from patchkit.support.yamldoc import Value


@dataclass(frozen=True)
class Smoke:
    types: tuple[str, ...] = ()
    kv_cache: tuple[str, ...] = ()


SMOKE_KEYS = ("types", "kv_cache")


def read_smoke(value: Value) -> Smoke:
    keys = value.mapping(SMOKE_KEYS)
    return Smoke(**{key: read_words(given.items()) for key, given in keys.items()})
