"""Locked models of any size, and the figures of a server's floor."""

from math import prod

from check_samples import deployment

from pinledger.formulas.evaluator import Evaluator
from pinledger.ledger.loader import load_ledger
from pinledger.lock.records import lock_text, model_record
from pinledger.models.tensors import Tensor
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

GIB = 2**30
LLAMA_8B = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
}
"""Its cache is 128 KiB a token, and 16 GiB a window."""
_BYTES = {"F32": 4, "BF16": 2, "F8_E4M3": 1}


def tensor(name, gib, kind="BF16"):
    shape = (int(gib * GIB) // _BYTES[kind] // 1024, 1024)
    return Tensor(name, kind, shape, prod(shape) * _BYTES[kind])


def lock(config=LLAMA_8B, tensors=None, gib=15, **others):
    """The lock of org/m, whose weights are one matrix unless `tensors` are given, and of `others` under org/."""
    models = {"m": (config, tensors or [tensor("model.layers.0.mlp.up_proj.weight", gib)]), **others}
    records = {
        f"hf://org/{name}": model_record("safetensors", config, rows, sum(row.size for row in rows))
        for name, (config, rows) in models.items()
    }
    return {"models.lock.yaml": lock_text(records)}


def floor_in_gib(repo, service, lock_file):
    """Each figure under `llm.memory`, or None where it is unknown, with SGLang's cache for a window as `window_cache`."""
    repo.write(deployment(service, values={}) | lock_file)
    memory = load_ledger(Workspace(WorkTree(str(repo.root))), "ledger.yaml").servers[0].memory
    sizes = {key: memory.size(key) for key in memory.figures}
    if memory.floor is not None and memory.floor.window_cache is not None:
        sizes["window_cache"] = Evaluator().value(memory.floor.window_cache).low
    return {key: None if size is None else float(size / GIB) for key, size in sizes.items()}
