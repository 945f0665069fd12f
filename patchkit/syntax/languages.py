"""The one table of languages: what a file's name says about its text."""

import posixpath
from enum import Enum, auto
from functools import cache


class Language(Enum):
    C = auto()
    """With its relatives: C++, CUDA, HIP, Objective-C and the shader languages."""
    CMAKE = auto()
    SCRIPT = auto()
    """Any other language in which `#` starts a comment."""
    PROSE = auto()
    UNKNOWN = auto()
    """Nothing in it is taken for a comment."""

    @property
    def has_hash_comments(self) -> bool:
        return self in (Language.CMAKE, Language.SCRIPT)


GPU_SOURCE_SUFFIXES = (".cu", ".hip")

_SUFFIXES = {
    Language.C: [
        *GPU_SOURCE_SUFFIXES,
        *".c .cc .cpp .cxx .c++ .h .hh .hpp .hxx .inc .inl .ipp .tpp .cuh .m .mm .metal .cl .comp .glsl .wgsl".split(),
    ],
    Language.CMAKE: [".cmake"],
    Language.SCRIPT: ".py .pyi .sh .bash .yaml .yml .toml .mk .nix .spec .dockerfile .containerfile".split(),
    Language.PROSE: [".md", ".rst", ".txt"],
}
# For files with no known suffix, such as Dockerfile.rocm and LICENSE.
_STEMS = {
    Language.SCRIPT: ["makefile", "gnumakefile", "dockerfile", "containerfile", "pkgbuild"],
    Language.PROSE: ["readme", "authors", "licence", "license", "changelog", "news"],
}


@cache
def language_of(path: str) -> Language:
    """A template such as `config.h.in` is in the language of what it makes."""
    name = posixpath.basename(path).lower().removesuffix(".in")
    if name == "cmakelists.txt":
        return Language.CMAKE
    stem, suffix = posixpath.splitext(name)
    for language, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            return language
    for language, stems in _STEMS.items():
        if stem in stems:
            return language
    return Language.UNKNOWN


def is_c_file(path: str) -> bool:
    return language_of(path) is Language.C


def is_gpu_source(path: str) -> bool:
    """Whether a GPU compiler takes the file by itself, as opposed to a header."""
    return path.endswith(GPU_SOURCE_SUFFIXES)
