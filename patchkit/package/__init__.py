"""Packs a finished build for other machines."""

from enum import StrEnum


class PackageFormat(StrEnum):
    ARCHIVE = "tar"
    WHEEL = "wheel"
