"""Draws command lines for llama-server b9222, and boots each on loopback with a small model of zeros."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

from gguf_shapes import metadata_of
from llama_oracle import write_stand_in
from refusals.harness import Line, Oracle, one_service

from pinledger.engines.llama_cpp.arguments import GRAMMAR

BUILD = 9222
_TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
_SMALL = {"/tokenizer.ggml.model": "llama", "/tokenizer.ggml.tokens": _TOKENS, "vocab_size": len(_TOKENS)}
_CONFIG = {"num_hidden_layers": 12, "hidden_size": 256, "num_attention_heads": 4, "max_position_embeddings": 24576}
# The architecture, changes to its metadata, and the keys that its Hugging Face config would have.
MODELS = {
    "dense": ("llama", {}, {"model_type": "llama"}),
    "narrow-heads": ("llama", {"embedding_length": 320}, {"model_type": "llama", "hidden_size": 320}),
    "experts": ("qwen3moe", {}, {"model_type": "qwen3_moe", "head_dim": 128, "num_experts": 4}),
    "sliding": ("gemma3", {}, {"model_type": "gemma3", "head_dim": 128, "sliding_window": 768}),
    "latent": ("deepseek2", {}, {"model_type": "deepseek_v2", "kv_lora_rank": 128}),
    "hybrid": ("qwen35", {}, {"model_type": "qwen3_5", "head_dim": 128}),
    "recurrent": ("mamba2", {}, {"model_type": "mamba2"}),
    "encoder": ("nomic-bert", {}, {"model_type": "nomic_bert"}),
}
# Each row is some flags, with alternatives between bars. Right and wrong values are mixed. None is a value that the
# server accepts and misreads, such as `-c 32k`, which `check` stops on purpose.
SETTINGS = """
-c 0|512|4096|8192|32768 -np 1|2|4|8|300|0|-1
-c 256|2048|16384 -np 2|16|256|257 -kvu|-no-kvu
-b 0|16|512|2048|4096 -ub 0|1|64|512|1024
-fa on|on|off|auto|yes|true -ctk f16|q8_0|q4_0|q5_1|bf16|q8 -ctv f16|q8_0|q4_0|iq4_nl|fp16
-ctk q8_0|q4_0|q4_k|f32
-ctv q8_0|q4_0|q5_0 -fa off|on|0
-fa --jinja|--metrics
-ngl 0|99|999|-1|all|auto|max
-ts 1,1|3/1|0.6,0.4|a,b|1:1|auto -sm layer|layer|rows
-ot exps=CPU|.ffn_.*_exps.=CPU|exps|exps=cpu|a=CPU,b=CPU|a=CPU,b
-ncmoe 0|4|-1|all
--embeddings --pooling mean|cls|last|none|rank|avg
--reranking|--embeddings -ub 512|2048 -b 512|2048
--jinja|--no-jinja --chat-template chatml|llama3|gemma|qwen3|template.jinja
--jinja --reasoning-format none|auto|deepseek|qwen3|deepseek_r1 --reasoning-budget 0|-1|512|-2
--reasoning on|off|auto|high|none
--chat-template-kwargs {"enable_thinking":false}|{enable_thinking:false}|{"a":True}
--spec-type ngram-mod|ngram-simple|ngram_mod|ngram|mtp|draft-mtp|draft-simple|none|ngram-mod,ngram-cache
--draft-max|--spec-draft-n-max|--draft-min 2|16
--rope-scaling yarn|linear|YaRN|dynamic --rope-scale 2|4 --yarn-orig-ctx 8192
--override-kv a.b=int:4|a.b=bool:false|a.b=bool:False|a.b=4|a.b=str:x|a.b=u32:4|a.b
--cache-reuse 0|256 --context-shift|--no-context-shift --cache-ram 0|-1|512
--temp 0|0.6|1 --top-p 0.95 --top-k 0|20|40 --min-p 0|0.05|.01 --repeat-penalty 1|1.05
--seed -1|42|random
--mlock|--no-mmap|--swa-full|--cont-batching|--no-webui|--metrics|--no-warmup
--fit on|off|no --fit-target 256|512,256|x --fit-ctx 4096
--sleep-idle-seconds 0|-1|300
--logit-bias 15+1|15-inf|15=1|eos
--tools get_datetime|datetime|get_datetime,web_search
--ui-config {"theme":"dark"}|{theme:dark}
-C 0x3|3|0-1|all
-Cr 0-1|0,1|1|0-999
""".strip().splitlines()
# What the server makes of these depends on this machine's files, devices, network or privileges, or it does not serve.
OF_THE_MACHINE = re.compile(
    r"model.*|hf_.*|.*_hf|docker_repo|mmproj|mmproj_url|lora|lora_scaled|control_vector(_scaled)?|lookup_cache_.*"
    r"|.*_file|.*path|.*device.*|rpc|host|port|(?!spec_default).*_default|fim_.*|help|version|license|cache_list"
    r"|completion_bash"
)
VALUES = {
    "int": "-2 -1 0 0 1 1 2 4 8 16 64 300 2048 x",
    "float": "-1 0 0.1 0.5 0.9 1 2 10 x",
    "bool": "on off 1 0 true auto yes",
    "json": '{} {"type":"object"} {a:1} [] x',
    "text": "x 0 1 auto none",
}
# A busy machine is spared many threads and raised priorities.
GENTLE = {"prio": "-2 -1 0 4 x", "threads": "-1 0 1 2 x"}


def _any_flag(random):
    table = GRAMMAR.history.at((BUILD,) if random.random() < 0.95 else random.choice(GRAMMAR.history.versions))
    flag = random.choice(
        [row for name, row in table.items() if name[0] == "-" and not OF_THE_MACHINE.fullmatch(row.knob)]
    )
    gentle = next((values for word, values in GENTLE.items() if word in flag.knob), None)
    values = (gentle or VALUES.get(flag.kind, "")).split()
    if flag.choices and flag.knob != "tools" and random.random() < 0.8:
        # Without a GPU, these two split modes find no device.
        values = [choice for choice in flag.choices if flag.knob != "split_mode" or choice not in ("none", "tensor")]
    elif flag.knob == "split_mode":
        values = ["x"]
    return [flag.spelling, *(random.choice(values) for _ in range({"none": 0, "two": 2}.get(flag.arity, 1)))]


def _slip(random, words):
    """Return `words` with one slip of the pen. A value is never lost before another flag, which would take its place."""
    at = random.choice([at for at, word in enumerate(words) if re.match(r"--?[a-zA-Z]", word)])
    flag, rest = words[at], words[at + 1 :]
    slips = (
        [flag + "s", *rest],
        [flag.replace("-", "_").replace("_", "-", 2), *rest],
        ["=".join([flag, *rest[:1]]), *rest[1:]],
    )
    return words[:at] + random.choice([*slips, [flag], [" ".join([flag, *rest[:1]]), *rest[1:]]])


def draw(random):
    words = []
    for row in random.sample(SETTINGS, random.choice((0, 1, 1, 2))):
        words += [random.choice(word.split("|")) for word in row.split()]
    for _ in range(random.choice((0, 0, 1, 2)) if words else random.choice((1, 2, 3))):
        words += _any_flag(random)
    return Line(random.choice(list(MODELS)), tuple(_slip(random, words) if random.random() < 0.08 else words))


def is_ready(port):
    """Return whether the server on a loopback port has loaded its model."""
    with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status != 503
    return False


def _boot(program, model, words):
    """Return the server's last complaints if it exits, and None once it serves."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", model, "--offline", "--host", "127.0.0.1", "--port", str(port), "-t", "1", *words]
    env, log = {"PATH": os.environ["PATH"], "HOME": str(model.parent)}, model.with_name("log")
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, env=env, cwd=model.parent) as run:
        try:
            while run.poll() is None:
                if is_ready(port):
                    return None
                time.sleep(0.02)
        finally:
            run.kill()
    complaints = re.findall(
        r"(?im)^.*(?:error|fail|assert|what\(\)| E ).*",
        re.sub(r"(?m)^[0-9.]+ |^/\S+/work/", " ", log.read_text(errors="replace")),
    )
    return " ".join(complaints[:2]).replace(f"{model.parent}/", "")[:300] or f"exit code {run.returncode}"


def write_model(folder, name):
    architecture, changes, _ = MODELS[name]
    write_stand_in(Path(folder, name), metadata_of(architecture, _SMALL | changes))
    return Path(folder, name)


def ask(program, lines):
    with tempfile.TemporaryDirectory() as folder:
        models = {name: write_model(folder, name) for name in MODELS}
        for line in lines:
            yield _boot(program, models[line.model], line.words)


def files(line):
    image = f"ghcr.io/ggml-org/llama.cpp:server-b{BUILD}"
    return one_service(image, ["-m", "/model.gguf", *line.words], _CONFIG | MODELS[line.model][2])


ORACLE = Oracle("llama.cpp", "LLAMA_SERVER", draw, ask, files)
