import json
import shutil
import subprocess
import sys

import pytest

from support import ROOT, need, write

TARGET = ROOT / "targets/attention_c"
SEED = (TARGET / "seed/attention.c").read_text()


def score(workdir, *options):
    need("cc")
    argv = [sys.executable, TARGET / "eval.py", "--workdir", workdir, "--rounds", "1", *options]
    return json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)


def before_return(code):
    return SEED.replace("free(weights);", f"free(weights); {code}")


BEST = ROOT / "examples/attention_c/best"
SMALL_GATE = """
import sys, tempfile
from pathlib import Path
import gate, harness, numpy
gate.CASES[:] = [case for case in gate.CASES if case[1] <= 129]
with tempfile.TemporaryDirectory() as scratch:
    program = harness.build(Path(sys.argv[1]), Path(scratch), sys.argv[2])
    with harness.started([*sys.argv[3:], program], "the kernel") as kernel:
        print(len(gate.CASES), gate.check(kernel, numpy.random.default_rng(0)))
"""


def test_the_examples_best_kernel_passes_and_the_notes_label_each_shape():
    report = score(BEST)
    assert report["correct"], report
    assert list(report["metrics"]) == [
        f"n{n}_{mask}" for n in (257, 512, 1000, 2047) for mask in ("full", "causal")
    ]
    assert all(f"{shape} " in report["notes"] for shape in report["metrics"])


@pytest.mark.parametrize("workdir", [TARGET / "seed", BEST], ids=["seed", "best"])
@pytest.mark.parametrize(
    "tools", [["clang"], ["aarch64-linux-gnu-gcc -static", "qemu-aarch64"]], ids=["clang", "arm64"]
)
def test_a_kernel_passes_the_small_shapes_with_clang_and_on_arm64(workdir, tools):
    for tool in tools:
        need(tool.split()[0])
    argv = [
        sys.executable,
        "-B",
        "-c",
        SMALL_GATE,
        workdir,
        tools[0],
        *map(shutil.which, tools[1:]),
    ]
    done = subprocess.run(argv, cwd=TARGET, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    cases, worst = map(float, done.stdout.split())
    assert cases == 14
    assert 0 < worst < 2e-4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int broken(", "the build failed"),
        (SEED.replace("expf(weights[j] - top)", "expf(weights[j])"), "logits"),
        (SEED.replace("top = -INFINITY", "top = 0"), "very negative logits"),
        (SEED.replace("causal ? i + 1 : n", "n"), "causal=1"),
        (before_return("out[(size_t)heads * n * d] = 0;"), "outside `out`"),
        (before_return("abort();"), "n=1 causal=0 threads=1, plain: the kernel ended"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_wrong_kernel_is_incorrect(tmp_path, source, message):
    report = score(write(tmp_path, {"attention.c": source}))
    assert not report["correct"]
    assert message in report["error"]


@pytest.mark.parametrize(
    "flag", ["-fopenmp", "-lblas", "-Wl,-e,x", "-fplugin=x.so", "@more", "-B."]
)
def test_flags_may_only_tune_the_compiler(tmp_path, flag):
    report = score(write(tmp_path, {"attention.c": SEED, "cflags.txt": f"-O3 # fine\r\n{flag}"}))
    assert f"cflags.txt: {flag} is not allowed" in report["error"]


@pytest.mark.skipif(sys.platform != "linux", reason="the CPU clock needs Linux")
def test_on_the_cpu_clock_a_kernel_can_neither_fork_nor_forge_its_time(tmp_path):
    forger = "int clock_gettime(clockid_t c, struct timespec *t) { memset(t, 0, 16); return 0; }"
    source = "".join(f"#include <{name}.h>\n" for name in ("string", "time", "unistd"))
    source += before_return("if (fork() >= 0) abort();")
    options = ["--lengths=5", "--threads=1", "--clock=cpu"]
    report = score(write(tmp_path, {"attention.c": source + forger}), *options)
    assert list(report["metrics"]) == ["n5_full", "n5_causal"], report
    assert all(0 < ratio < 1e4 for ratio in report["metrics"].values())
    assert "threads=1, by cpu time" in report["notes"]
