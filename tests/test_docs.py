"""The manual's examples run, and its schemas and tables are in step with the code."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml
from helpers import CHECKOUT, write

import patchkit
from patchkit.cli.main import cli as commands
from patchkit.commands.demo import set_stage
from patchkit.patching import metadata
from patchkit.patching.rule import reader as rule_reader
from patchkit.recipe import load, matrix, smoke, source
from patchkit.recipe.build import BUILD_READERS
from patchkit.support import yamldoc

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
SCHEMAS = {name: json.loads((CHECKOUT / f"docs/schema/{name}.json").read_text()) for name in ("recipe", "rule")}


def check_flags(words):
    command = commands
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("patchkit", words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(cli, page, tmp_path):
    """`console` blocks run on the toy fork. `sh` blocks need a full build, so only their flags are checked."""
    set_stage(tmp_path)
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text()):
        if language == "yaml":
            kind = "recipe" if "patchkit:" in block else "rule"
            jsonschema.validate(yaml.safe_load(block), SCHEMAS[kind])
            document = yamldoc.load(write(".", {"example.yaml": block}) / "example.yaml")
            (load.read_recipe if kind == "recipe" else rule_reader.read_rule)(document)
        elif language == "python":
            exec(block, {})
        for line in block.splitlines():
            if language == "console" and line.startswith("$ patchkit"):
                cli(*shlex.split(line, comments=True)[2:], code=int(line.partition("# exit ")[2] or 0))
            elif language == "console":
                subprocess.run(line[2:], shell=True, check=True)
            elif language == "sh" and line.startswith(("patchkit ", "scripts/start ")):
                check_flags(shlex.split(line, comments=True)[1:])
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / target).exists()


def test_the_schemas_have_the_readers_keys():
    recipe, rule = (SCHEMAS[name]["properties"] for name in ("recipe", "rule"))
    edit = rule["edits"]["items"]["properties"]
    pairs = [
        (recipe, load.RECIPE_KEYS),
        (recipe["source"]["properties"], set().union(*source.SOURCE_KEYS.values())),
        (recipe["build"]["properties"], BUILD_READERS),
        (recipe["matrix"]["properties"], [*matrix.JOB_READERS, "include", "exclude"]),
        (recipe["smoke"]["properties"], smoke.SMOKE_KEYS),
        (recipe["scan"]["properties"]["waive"]["items"]["properties"], load.WAIVER_KEYS),
        (rule, rule_reader.RULE_KEYS),
        (edit, rule_reader.EDIT_KEYS),
        (edit["guard"]["properties"], rule_reader.GUARD_KEYS),
        (rule["when"]["properties"], metadata.WHEN_KEYS),
        (rule["needed_while"]["properties"], metadata.NEED_KEYS),
    ]
    assert [sorted(schema) for schema, _ in pairs] == [sorted(keys) for _, keys in pairs]
    for kind, pattern in (("recipe", "recipes/*.yaml"), ("rule", "patches/*/*.yaml")):
        for path in CHECKOUT.glob(pattern):
            jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMAS[kind])


def test_every_command_field_and_public_name_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    results = {"Check", "Finding", "HunkResult", "PatchResult", "State", "Status"}
    for name in [*commands.commands, *patchkit.Report().to_json(), *set(patchkit.__all__) - results]:
        assert re.search(rf"(`|patchkit\.){name}\b", text), name
    assert all(getattr(patchkit, name) for name in patchkit.__all__)


def test_shell_completion():
    import sys

    env = os.environ | {"_PATCHKIT_COMPLETE": "bash_complete", "COMP_WORDS": "patchkit apply turbo", "COMP_CWORD": "2"}
    result = subprocess.run([Path(sys.executable).with_name("patchkit")], env=env, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("plain,turboquant-rocm\n", 0)
