"""Sizes past which input is refused. docs/patches.md lists them.

Each is far above real use, and only keeps a wrong or hostile file from filling memory or disk.
"""

MIB = 1 << 20

PATCH_BYTES = 256 * MIB
BINARY_HUNK_BYTES = 1024 * MIB
YAML_BYTES = 1 * MIB
YAML_DEPTH = 20
YAML_ALIASES = 100
UNPACKED_BYTES = 8192 * MIB
UNPACKED_FILES = 500_000
