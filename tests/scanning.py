"""What the scan's tests share: the toy fork's paths, and ways to spoil it."""

import pytest
from helpers import RULES, write

CUDA = "ggml/src/ggml-cuda"
SHIM = f"{CUDA}/vendors/hip.h"
HIP_LIST = "ggml/src/ggml-hip/CMakeLists.txt"
CUDA_LIST = f"{CUDA}/CMakeLists.txt"
INCLUDE = '#include "common.cuh"\n'


@pytest.fixture(name="tree")
def healthy_tree(cli, fork):
    """The toy fork without faults."""
    cli("patch", fork.path, RULES)
    fork.commit()
    return fork.path


def add(tree, text, name="extra.cu"):
    return write(tree, {f"{CUDA}/{name}": text})


def append(tree, path, text):
    return write(tree, {path: (tree / path).read_text() + text})


def findings(outcome):
    return [(found["kind"], found["severity"]) for found in outcome.json["findings"]]
