"""Holds one base model in memory, applies either role's LoRA adapter, and samples rollouts."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

import mlx.core as mx
import numpy as np
from domain import RoleConfig
from inputs import BadInputError
from jinja2 import TemplateError
from mlx.utils import tree_flatten, tree_unflatten
from mlx_lm.models import cache
from mlx_lm.tuner.utils import linear_to_lora_layers
from mlx_lm.utils import load
from rollout import Pause, Rollout
from rows import Rows, distinct
from settings import Params

from avo_ray.evalkit import Incorrect, require

WEIGHTS, CONFIG = "adapters.safetensors", "adapter_config.json"
LORA_SCALE = 20.0
"""This is mlx-lm's default, so that its advice on learning rates carries over."""
_SPARE_BYTES = 2**30
"""Each token needs buffers of a new size, so MLX would hoard the freed ones without end."""
Adapter = dict[str, mx.array]


class Model:
    def __init__(self, folder: Path, params: Params) -> None:
        name, self.batch, self.temperature = params.model, params.batch, params.temperature
        self._paused: dict[Rollout, Rows] = {}
        """It holds the key-value cache of each rollout that waits for a tool."""
        self.net: Any
        self._tokenizer: Any
        try:
            self.net, self._tokenizer, *_ = load(str(folder))
        except (OSError, ValueError) as error:
            fix = "Name one that it can, in the safetensors format."
            raise BadInputError(
                f"target_params.model: mlx-lm cannot load {name}: {error}. {fix}"
            ) from None
        kinds = (cache.KVCache, cache.RotatingKVCache)
        caches = cache.make_prompt_cache(self.net)
        if len(caches) != len(self.net.layers) or any(type(c) not in kinds for c in caches):
            raise BadInputError(
                f"target_params.model: {name} has layers other than plain attention. Choose a "
                "model such as Llama or Qwen3."
            )
        if mx.default_device() == mx.Device(mx.cpu):  # where only float32 has a fast product
            self.net.set_dtype(mx.float32)
            _store_by_column(self.net)
        mx.set_cache_limit(_SPARE_BYTES)
        self.net.freeze()
        lora = {"rank": params.rank, "scale": LORA_SCALE, "dropout": 0.0}
        layers = min(params.layers, len(self.net.layers))
        self._config = {
            "model": Path(name).name if Path(name).is_absolute() else name,
            "fine_tune_type": "lora",
            "num_layers": layers,
            "lora_parameters": lora,
        }
        linear_to_lora_layers(self.net, layers, lora)
        self._blank = self.adapter
        """Its second factors are zero, so it leaves the base model as it is."""
        self.end: int = self._tokenizer.eos_token_id
        self._special = [
            t.content for t in self._tokenizer.added_tokens_decoder.values() if t.special
        ]

    @property
    def adapter(self) -> Adapter:
        return dict(tree_flatten(self.net.trainable_parameters()))

    def set_adapter(self, adapter: Adapter) -> None:
        self.net.update(tree_unflatten(list(adapter.items())))

    def read(self, version: Path) -> Adapter:
        """Return a version's adapter. A version with no weights stands for the base model."""
        if not (version / WEIGHTS).exists():
            return self._blank
        try:
            config = json.loads((version / CONFIG).read_bytes())
            adapter: Any = mx.load(str(version / WEIGHTS))
            mx.eval(adapter)
        except (OSError, ValueError, RuntimeError) as error:
            raise Incorrect(f"the adapter cannot be read: {error}") from None
        require(config == self._config, f"{CONFIG} must be {json.dumps(self._config)}")
        shapes = [{name: value.shape for name, value in a.items()} for a in (adapter, self._blank)]
        require(shapes[0] == shapes[1], f"{WEIGHTS} does not fit {CONFIG}")
        finite = all(mx.isfinite(value).all().item() for value in adapter.values())
        require(finite, f"{WEIGHTS} holds NaN or infinity. Lower learning_rate")
        return dict(adapter)

    def save(self, version: Path) -> None:
        """Save the current adapter in the form that mlx-lm's `--adapter-path` expects."""
        mx.save_safetensors(str(version / WEIGHTS), self.adapter)
        (version / CONFIG).write_text(json.dumps(self._config, indent=2) + "\n")

    def prompt(self, role: RoleConfig, task: str) -> tuple[int, ...]:
        messages = role.filled(self._plain(task))
        if not self._tokenizer.chat_template:
            text = "".join(f"{message['content']}\n\n" for message in messages)
            return tuple(self._tokenizer.encode(text + role.begin))
        try:
            text = self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **role.template
            )
        except TemplateError as error:
            raise BadInputError(
                f"The model's chat template refuses the domain's messages ({error}). Change them."
            ) from None
        return tuple(self._tokenizer.encode(text + role.begin, add_special_tokens=False))

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(self._plain(text), add_special_tokens=False))

    def _plain(self, text: str) -> str:
        """Remove special tokens, so that no task or tool output can end or begin a message."""
        while found := next((token for token in self._special if token in text), None):
            text = text.replace(found, "")
        return text

    def write(self, rollouts: Sequence[Rollout], pause: Pause) -> None:
        """Implement `rollout.Writer.write`. Rollouts that are the same so far share one row."""
        sequences, places = distinct([(*r.prompt, *r.tokens) for r in rollouts])
        paused = {
            place: self._paused.pop(r, None) for r, place in zip(rollouts, places, strict=True)
        }
        known = [rows for rows in paused.values() if rows]
        heads = [sequence[:-1] for sequence in sequences]
        rows = Rows.stacked(known).up_to(heads) if known else Rows.reading(self.net, heads)
        del paused, known  # or a second copy of the cache would stay alive
        last, written = [sequence[-1] for sequence in sequences], 0
        while rollouts:
            logits, rows = rows.feed([(token,) for token in last])
            draw, written = _sampler(logits[:, 0], self.temperature), written + 1
            going, texts, waiting = [], dict[tuple[int, int], str](), dict[int, Rows]()
            for rollout, place in zip(rollouts, places, strict=True):
                token, logp = draw(place, rollout.rng)
                rollout.add(token, logp)
                if (branch := (place, token)) not in texts:
                    new = rollout.tokens[-written:]
                    texts[branch] = self._tokenizer.decode(new, skip_special_tokens=True)
                if not pause(rollout, texts[branch], token in self._tokenizer.eos_token_ids):
                    going.append((rollout, branch))
                elif rollout.call:
                    self._paused[rollout] = waiting.setdefault(place, rows.take([place]))
            mx.eval([row.pasts for row in waiting.values()])  # or each holds on to the whole batch
            rollouts = [rollout for rollout, _ in going]
            branches, places = distinct([branch for _, branch in going])
            if branches:
                rows, last = rows.take([p for p, _ in branches]), [t for _, t in branches]


def _store_by_column(net: Any) -> None:
    """Lay out each weight matrix by column, which OpenBLAS multiplies up to twice as fast."""
    for module in net.modules():
        weight = module.get("weight")
        if weight is not None and weight.ndim == 2 and weight.dtype == mx.float32:
            module.weight = mx.contiguous(weight.T).T
            mx.eval(module.weight)


def _sampler(
    logits: mx.array, temperature: float
) -> Callable[[int, Random | None], tuple[int, float]]:
    """Return a function that samples a token for a row, and gives its log-probability too."""
    scaled = np.asarray(logits.astype(mx.float32) / temperature)
    # On a Linux CPU, MLX's exponential is ten times slower than NumPy's.
    weights = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    totals = np.asarray(mx.cumsum(mx.array(weights), axis=-1))
    require(np.isfinite(totals[:, -1]).all(), "the model gives NaN. Lower learning_rate")

    def draw(row: int, rng: Random | None) -> tuple[int, float]:
        if rng is None:
            token = int(weights[row].argmax())
        else:
            token = int(totals[row].searchsorted(np.float32((1 - rng.random()) * totals[row, -1])))
        return token, math.log(max(weights[row, token] / totals[row, -1], 1e-30))

    return draw
