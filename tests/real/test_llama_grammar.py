"""Holds the reading of llama-server's arguments against its own parser, which `--version` stops before any model."""

import os
import re
import subprocess

import pytest
from engine_samples import launch

from pinledger.engines import llama_cpp
from pinledger.engines.identify import identify

pytestmark = pytest.mark.real

WORDS = [
    *("-c 8192", "--ctx_size 8192", "-c 32k", "-c k", "-c ''", "-c ' 8192'", "-c 9999999999", "-c 8,192"),
    *("--ctx-size=8192", "--ctx 8192", "'-c 8192'", "-c -np 2", "-np -1", "-np 0", "-np 2 -np 3", "''", "stray"),
    *("-fa on", "-fa auto", "-fa -1", "-fa yes", "-fa ON", "-fa -ngl 9", "-ngl all", "-ngl many", "-ngl 99x"),
    *("-ctk q8_0", "-ctk q8", "-ctv Q8_0", "--jinja", "--jinja true", "--no-jinja", "--temp 0.5x", "--temp x"),
    *("-fit off", "-fit no", "-fitt 512,256", "-fitt x", "-sm row", "-sm rows", "--pooling mean", "--pooling avg"),
    *("""--chat-template-kwargs '{"a": 1}'""", "--chat-template-kwargs {a:1}", "--alias -x", "--cache-ram -1"),
]
VARIABLES = [
    *("CTX_SIZE=8k", "CTX_SIZE=", "CTX=x", "KV_UNIFIED=enabled", "KV_UNIFIED=True", "KV_UNIFIED=", "NO_KV_UNIFIED=x"),
    *("FLASH_ATTN=1", "FLASH_ATTN=yes", "ENDPOINT_METRICS=yes", "CACHE_TYPE_K=fp16", "N_GPU_LAYERS=auto"),
]


def refusals(words, env):
    """Ours and its own. The words are read as those of an official build, which has no flags of its own."""
    ours = launch(words, "ghcr.io/ggml-org/llama.cpp:server-b9222", env)
    argv = ["llama-server", *(word.value for word in ours.argv), "--version"]
    done = subprocess.run(argv, env={"PATH": os.environ["PATH"], **env}, capture_output=True, timeout=60)
    rules = {finding.rule for finding in identify(ours, None).findings}
    return not rules <= {"value-misread", "setting-ignored", "variable-unread"}, done.returncode != 0


@pytest.mark.parametrize("words", WORDS)
def test_the_same_arguments_are_refused(words):
    ours, real = refusals(words, {})
    assert ours == real


@pytest.mark.parametrize("assignment", VARIABLES)
def test_the_same_variables_are_refused(assignment):
    name, _, text = assignment.partition("=")
    ours, real = refusals("", {f"LLAMA_ARG_{name}": text})
    assert ours == real


def test_the_table_has_every_name_in_its_help():
    text = subprocess.run(["llama-server", "--help"], capture_output=True, text=True, timeout=60, check=True).stdout
    heads = re.findall(r"^(?:--?\w[\w.-]*(?:, +)?)+", text, re.MULTILINE)
    names = {*re.findall(r"-[\w.-]+", " ".join(heads)), *re.findall(r"\(env: (\w+)\)", text)}
    assert len(names) > 300
    assert names <= set(llama_cpp.ENGINE.grammar.history.rows)
