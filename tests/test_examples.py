"""The best program of each worked run still passes its target's gate."""

import json
import os
import shutil
from itertools import repeat

import pytest
from scripted_api import ScriptedApi, say

from avo_ray import InputError, open_run, session
from avo_ray.report.run import Run
from avo_ray.target import Target
from support import ROOT, avo, write

EXAMPLES = sorted(best.parent for best in (ROOT / "examples").rglob("best") if best.is_dir())
GAMES = 4
"""Only this many of each game2048 bank's 12 are played. All take a strong policy over a minute."""


def with_fewer_games(target, folder):
    seeds = shutil.copytree(target.folder, folder) / "seeds.json"
    banks = json.loads(seeds.read_text())
    seeds.write_text(json.dumps({name: games[:GAMES] for name, games in banks.items()}))
    return folder


def with_a_scripted_model(example, out):
    """Check only the gate, since the recorded score came from a model and data not here."""
    assert "--from" in avo("evaluate", "--run", example, status=2).stderr
    recorded = open_run(example).config
    rows = "input,label\n" + "".join(f"What is item {n} called?,item\n" for n in range(30))
    for name in recorded.target_params["domains"].split(","):
        table = {"domain.yaml": "loader: table\n", "data.csv": rows}
        write(out.parent / "data" / "domains" / name, table)
    with ScriptedApi(repeat(say("1")), key=None, prefill=True) as api:
        gateway = {"kind": "openai", "base_url": f"{api.url}/v1", "model": "scripted"}
        config = {"target": recorded.target, "target_params": recorded.target_params}
        config |= {"gateway": gateway, "target_files": str(out.parent / "data")}
        run = Run(session.start(config, {}, out=out, start_from=example))
    assert run.history().disinherited is None
    assert run.best.score.model_calls == len(api.requests) > 0


def test_there_are_examples():
    assert EXAMPLES


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda e: str(e.relative_to(ROOT / "examples")))
def test_its_best_passes_the_gate(example, tmp_path):
    status = open_run(example).status()
    target, options = Target.find(status["target"]), []
    try:
        target.check_machine(os.environ)
    except InputError as lack:
        pytest.skip(str(lack))
    if target.spec.sandbox.model_calls:
        with_a_scripted_model(example, tmp_path / "run")
        return
    if target.spec.large:  # there are no weights to score
        assert "no large files" in avo("evaluate", "--run", example, status=2).stderr
        assert avo("plot", "--run", example, "-o", tmp_path / "plot.png").stdout
        return
    if target.spec.name == "game2048":
        options = ["--target", with_fewer_games(target, tmp_path / "target")]
    score = json.loads(avo("evaluate", "--run", example, "--json", *options).stdout)
    assert score["correct"]
    # Loose, as speed depends on the machine, and a search's path on its arithmetic.
    assert target.spec.score.is_timed or score["primary"] > score["recorded"] / 2
