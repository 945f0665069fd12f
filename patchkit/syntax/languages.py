"""The one table of languages: what a file's name says about its text."""

import posixpath
from enum import Enum, auto
from functools import cache


class Language(Enum):
    C = auto()
    """With its relatives: C++, CUDA, HIP, Objective-C and the shader languages."""
    C_LIKE = auto()
    """Any other language with C's comments and braces, such as Go. It has no preprocessor."""
    CMAKE = auto()
    SCRIPT = auto()
    """Any other language in which `#` starts a comment."""
    PROSE = auto()
    UNKNOWN = auto()
    """Nothing in it is taken for a comment."""

    @property
    def has_c_syntax(self) -> bool:
        return self in (Language.C, Language.C_LIKE)

    @property
    def has_hash_comments(self) -> bool:
        return self in (Language.CMAKE, Language.SCRIPT)


GPU_SOURCE_SUFFIXES = (".cu", ".hip")

_SUFFIXES = {
    Language.C: [
        *GPU_SOURCE_SUFFIXES,
        *".c .cc .cpp .cppm .cxx .c++ .h .hh .hpp .hxx .inc .inl .ipp .tcc .tpp .cuh .m .mm".split(),
        *".metal .cl .comp .glsl .hlsl .wgsl".split(),
    ],
    Language.C_LIKE: ".go .rs .zig .swift .java .kt .kts .cs .dart .js .mjs .ts .tsx .proto".split(),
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
