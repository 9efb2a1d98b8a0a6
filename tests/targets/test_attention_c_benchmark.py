import json
import subprocess
import sys

import pytest

from support import ROOT, need, write

TARGET = ROOT / "targets/attention_c"
SEED = TARGET / "seed"


def benchmark(*options):
    need("cc")
    argv = [sys.executable, "-B", TARGET / "benchmark.py", "--seconds=0", "--lengths=65", *options]
    return subprocess.run(argv, capture_output=True, text=True)


def test_it_writes_each_shapes_share_of_the_peak_with_the_cpu_and_the_method(tmp_path):
    done = benchmark("--workdir", SEED, "--json", tmp_path / "figures.json")
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "figures.json").read_text())
    assert report["cpu"] and report["cpu"] in done.stdout
    assert "Only useful FLOPs" in report["method"] and "Only useful FLOPs" in done.stdout
    assert report["vector_bits"] in (128, 256, 512)
    assert [row["shape"] for row in report["rows"]] == ["n65_full", "n65_causal"]
    for row in report["rows"]:
        rate, torch = row["gflops"][str(SEED)], row["torch_gflops"]
        assert row["share_of_peak"] == {str(SEED): rate / report["peak_gflops"]}
        assert row["times_torch"] == ({str(SEED): rate / torch} if report["torch"] else {})


def test_a_wrong_kernel_gets_no_figures(tmp_path):
    source = (SEED / "attention.c").read_text().replace("causal ? i + 1 : n", "n")
    done = benchmark("--workdir", write(tmp_path, {"attention.c": source}))
    assert (done.returncode, done.stdout) == (1, "")
    assert "n65_causal" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [("--lengths=256,5000", "over the longest length"), ("--workdir=none", "has no attention.c")],
)
def test_a_bad_option_is_refused(option, message):
    done = benchmark("--workdir", SEED, option)
    assert done.returncode == 2
    assert message in done.stderr
