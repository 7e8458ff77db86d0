"""Asks the real SGLang whether it accepts command lines, on a machine with no GPU.

It runs in SGLang's own environment. Each line of its input is a JSON list of a model's folder and arguments, and
each line of its output is null or the refusal. An argument such as `SGLANG_X=1` is a variable.
The parser, the resolution of the arguments with the model's config, and `check_server_args` run
against a stand-in for eight of the cards that its argument names. Nothing is loaded or served,
so what fails later is not seen.
"""

import contextlib
import importlib.machinery
import io
import json
import os
import sys
import traceback
import types
from functools import partial
from pathlib import Path
from unittest import mock

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
import transformers  # imported first, so that it sees no GPU

CARDS = {
    "A100": (8, 0, 80, ""),
    "H100": (9, 0, 80, ""),
    "B200": (10, 0, 180, ""),
    "RTX-PRO-6000": (12, 0, 96, ""),
    "MI300X": (9, 4, 192, "gfx942"),
    "MI355X": (9, 5, 288, "gfx950"),
}
"""Each card's capability, its GiB and, for AMD, its target."""
KERNELS = {"sgl_kernel", "deep_gemm", "deep_ep", "flashinfer", "flash_mla", "torch_memory_saver", "IPython", "aiter"}


class KernelStandIns:
    """Imports a mock for each package that needs a GPU."""

    def find_spec(self, name, path=None, target=None):
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if name.split(".")[0] in KERNELS else None

    def create_module(self, spec):
        return mock.MagicMock(__path__=[], __spec__=spec, __name__=spec.name, __version__="99")

    def exec_module(self, module):
        pass


def refusal(arguments):
    """Return why SGLang refuses `arguments`, and the place in its source, or None."""
    from sglang.srt.server_args import prepare_server_args

    said, environment = io.StringIO(), dict(os.environ)
    os.environ.update(word.split("=", 1) for word in arguments if word.startswith("SGL"))
    arguments = [word for word in arguments if not word.startswith("SGL")]
    try:
        with contextlib.redirect_stderr(said), contextlib.redirect_stdout(said):
            server = prepare_server_args(arguments)
            getattr(server, "resolve_once", lambda: None)()
            server.check_server_args()
    except SystemExit:
        return "parser: " + said.getvalue().splitlines()[-1].partition("error: ")[2][:200]
    except Exception as error:
        while "resolution" in str(error) and error.__cause__:
            error = error.__cause__
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{Path(place.filename).name} {place.name}: {type(error).__name__}: {str(error)[:200]}"
    finally:
        os.environ.clear()
        os.environ.update(environment)
    return None


def pretend_to_have(name):
    major, minor, gib, target = CARDS[name]
    card = types.SimpleNamespace(name=name, major=major, minor=minor, total_memory=gib << 30, gcnArchName=target)
    card.multi_processor_count, card.is_integrated = 132, False
    torch.version.cuda, torch.version.hip = (None, "7.0.0") if target else ("13.0", None)
    answers = {
        "is_available": True,
        "device_count": 8,
        "current_device": 0,
        "get_device_capability": (major, minor),
        "get_device_name": name,
        "get_device_properties": card,
        "mem_get_info": (card.total_memory, card.total_memory),
    }
    for function, value in answers.items():
        setattr(torch.cuda, function, lambda *_, value=value, **__: value)
    from sglang.srt.utils import get_device_memory_capacity

    sys.modules[get_device_memory_capacity.__module__].get_amdgpu_memory_capacity = lambda: gib << 10


def main(card):
    sys.meta_path.insert(0, KernelStandIns())
    # Releases that expect an older Transformers register model types that a newer one already has.
    transformers.AutoConfig.register = partial(transformers.AutoConfig.register, exist_ok=True)
    pretend_to_have(card)
    for line in sys.stdin:
        model, *words = json.loads(line)
        words = [model if word == "org/draft" else word for word in words]
        print(json.dumps(refusal(["--model-path", model, *words])), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
