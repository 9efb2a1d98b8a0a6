"""Makes a language model of a few thousand random weights, and a domain that it can learn."""

import importlib
import json
import sys
from functools import cache
from types import SimpleNamespace

import yaml

from support import ROOT, write

TARGET = ROOT / "targets/agent0"
WORDS = ["<end>", "<unknown>", "1}", "2}", "3}", "red", "green", "blue", "ask", "\\boxed{"]
SHAPE = {
    "model_type": "llama",
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "intermediate_size": 32,
    "num_attention_heads": 2,
    "rms_norm_eps": 1e-5,
    "vocab_size": len(WORDS),
    "tie_word_embeddings": False,
    "eos_token_id": 0,
}
DOMAIN = {
    "curriculum": {
        "messages": [{"role": "user", "content": "ask"}],
        "task": "((?:red|green|blue).*)",
        "max_tokens": 5,
    },
    "executor": {
        "messages": [{"role": "user", "content": "{task}"}],
        "begin": "\\boxed{",
        "stop": "}",
        "max_tokens": 1,
    },
    "checker": "text",
}
AUTHORS = {"uncertainty": "authors"}
"""The tiny model gives an answer one time in three, which is too seldom for the default vote."""


@cache
def agent0():
    """Import the target's modules and unregister them, as their plain names could clash."""
    names = [path.stem for path in TARGET.glob("*.py")]
    others = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    sys.path.insert(0, str(TARGET))
    try:
        return SimpleNamespace(**{n: importlib.import_module(n) for n in ["openblas", *names]})
    finally:
        sys.path.remove(str(TARGET))
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(others)


def make_model(folder, template=None, quantised=False, **changes):
    import mlx.core as mx
    import mlx.nn as nn
    from mlx_lm.models import llama
    from tokenizers import Tokenizer, models, pre_tokenizers

    wider = {"hidden_size": 32, "quantization": {"group_size": 32, "bits": 4}}
    shape = SHAPE | changes | (wider if quantised else {})
    special = {"eos_token": WORDS[0], "tokenizer_class": "PreTrainedTokenizerFast"}
    special |= {"chat_template": template} if template else {}
    write(folder, {"config.json": json.dumps(shape), "tokenizer_config.json": json.dumps(special)})
    tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, WORDS[1]))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    mx.random.seed(0)
    net = llama.Model(llama.ModelArgs.from_dict(shape))
    if quantised:
        nn.quantize(net, 32, 4)
    net.save_weights(str(folder / "model.safetensors"))
    return folder


def rows(*pairs):
    return "".join(json.dumps({"task": task, "answer": answer}) + "\n" for task, answer in pairs)


def settings(folder):
    """Return the keys of a run config that put agent0 on the tiny model."""
    files = {
        "domains/colours.yaml": yaml.safe_dump(DOMAIN),
        "probes/colours/val.jsonl": rows(("ask red", 1), ("ask green", 1), ("ask blue", 1)),
        "probes/colours/test.jsonl": rows(("ask ask red", 1), ("ask ask blue", 1)),
        "labelled/mine.jsonl": rows(("red", 1), ("green", 1), ("blue", 1)),
    }
    return {
        "target": "agent0",
        "target_params": {"model": str(make_model(folder / "tiny")), "domain": "colours"} | AUTHORS,
        "target_files": str(write(folder / "mine", files)),
    }


def params(**changes):
    defaults = yaml.safe_load((TARGET / "target.yaml").read_text())["params"]
    return agent0().settings.Params(**defaults | changes)


def options(role, **changes):
    spec = yaml.safe_load((TARGET / "target.yaml").read_text())["roles"][role]
    kind = getattr(agent0().settings, f"{role.title()}Options")
    return kind(**spec["train"]["options"] | changes)
