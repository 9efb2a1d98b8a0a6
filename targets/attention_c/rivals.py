"""Serves NumPy's and torch's attention by the same protocol as runner.c."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Attention = Callable[[Array, Array, Array, Array, bool, int], Array]

BLOCK = 128
_MASK = np.triu(np.full((BLOCK, BLOCK), -np.inf, np.float32), 1)
_pool = cache(ThreadPoolExecutor)


def with_numpy(q: Array, k: Array, v: Array, out: Array, causal: bool, threads: int) -> Array:
    """Spread blocks of queries that fit the cache over threads, and skip masked keys.

    BLAS itself runs on one thread here, since its own threads would leave exp() on one core.
    """
    heads, n, d = q.shape

    def block(job: tuple[int, int]) -> None:
        head, start = job
        stop = min(start + BLOCK, n)
        keys = stop if causal else n
        logits = (q[head, start:stop] * np.float32(d**-0.5)) @ k[head, :keys].T
        if causal:
            logits[:, start:] += _MASK[: stop - start, : stop - start]
        logits -= logits.max(axis=1, keepdims=True)
        np.exp(logits, out=logits)
        np.divide(
            logits @ v[head, :keys], logits.sum(axis=1, keepdims=True), out=out[head, start:stop]
        )

    jobs = [(head, start) for start in reversed(range(0, n, BLOCK)) for head in range(heads)]
    list(_pool(threads).map(block, jobs) if threads > 1 else map(block, jobs))
    return out


def with_torch(q: Array, k: Array, v: Array, out: Array, causal: bool, threads: int) -> Array:
    """Run SDPA. It cannot write to `out`, so it returns a new array."""
    import torch

    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    with torch.inference_mode():
        inputs = [torch.from_numpy(array)[None] for array in (q, k, v)]
        result = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=causal)
        return np.asarray(result[0])


def serve(attention: Attention, shared: str, requests: int, replies: int) -> None:
    """Answer each request with its CPU time, which leaves out any copy of the result to `out`."""
    memory = np.asarray(np.memmap(shared, np.float32, "r+"))
    for line in os.fdopen(requests):
        *starts, heads, n, d, causal, threads = map(int, line.split())
        seconds = 0.0
        if heads:
            q, k, v, out = (memory[at : at + heads * n * d].reshape(heads, n, d) for at in starts)
            began = time.process_time()
            result = attention(q, k, v, out, bool(causal), threads)
            seconds = time.process_time() - began
            if result is not out:
                out[:] = result
        os.write(replies, f"{seconds:.9f}\n".encode())


if __name__ == "__main__":
    name, shared, requests, replies = sys.argv[1:]
    serve({"numpy": with_numpy, "torch": with_torch}[name], shared, int(requests), int(replies))
