"""These tests run whole sweeps on one local Ray."""

import csv
import json
import os
import re
import shlex
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

import avo_ray
from avo_ray import InputError, __version__, cli, cluster
from avo_ray.report.page import follow
from avo_ray.store.files import read_all
from avo_ray.sweeps import drive
from avo_ray.sweeps import plan as sweep_config
from support import avo, events, eventually, evolve, make_target, script, write

PRICED = """\
from avo_ray.core.records import Cost, Variation

class Priced:
    def __init__(self, usd, gain):
        self.usd, self.gain = usd, gain

    def vary(self, workspace):
        workspace.meter.spend(Cost(usd=self.usd, tokens=100))
        (workspace.path / "program.py").write_text(f"x = {10 + self.gain * workspace.step.id}")
        return Variation("paid for")
"""
BY_SPLIT = """\
import json, os, sys
program = {}
exec(open(sys.argv[1] + "/program.py").read(), program)
shift = 1000 * (os.environ["AVO_SPLIT"] == "test")
print(json.dumps({"correct": not (shift and program["x"] == 13), "primary": program["x"] + shift}))
"""


@pytest.fixture(scope="module", autouse=True)
def _one_ray():
    with cluster.local_ray():
        yield


def plan(target, steps=4, **more):
    base = {"target": str(target), "budget": {"steps": steps}, **more.pop("base", {})}
    return {"base": base, "seeds": 2, "parallel": 1, **more}


def priced(usd, gain):
    write(".", {"priced.py": PRICED})
    return {"operator": {"kind": "priced.py:Priced", "usd": usd, "gain": gain}}


def rows(sweep, name="results.csv"):
    with (sweep.path / name).open(newline="") as file:
        return list(csv.DictReader(file))


def arms(sweep):
    return {arm["name"]: arm for arm in sweep.summary["groups"][0]["arms"]}


@pytest.mark.parametrize(("direction", "gain"), [("maximize", 2), ("minimize", -2)])
def test_improvement_at_k_is_the_gain_over_the_seed_on_test_and_can_be_asked_for_later(
    direction, gain
):
    options = {"splits": ["train", "test"], "score": {"direction": direction}}
    target = make_target(Path("split"), evaluator=BY_SPLIT, **options)
    config = plan(target, 3, base=priced(0, gain))
    assert arms(avo_ray.sweep(config, out="sweep"))["base"]["improvement"] is None
    sweep = avo_ray.sweep(config | {"improvement": True}, out="sweep")
    assert arms(sweep)["base"]["improvement"] == {"mean": 6, "low": 6, "high": 6}
    assert "Its improvement@3 is +6, from +6 to +6." in arms(sweep)["base"]["sentence"]
    assert [float(row["improvement"]) for row in rows(sweep)] == [6, 6]


def test_an_agent_finds_the_requests_of_a_sweeps_cells(toy):
    meta = "from avo_ray.evalkit import model\nopen('program.py', 'w').write(model.ask('Code?'))"
    write(toy, {"seed/meta_agent.py": meta})
    config = plan(toy, 1, base={"operator": {"kind": "self", "gateway": "session"}})

    def answer_both():
        eventually(Path("sweep/sweep.json").exists)
        for x in (20, 30):
            shown = avo("request", "--run", "sweep", "--wait", 60).stdout
            avo(*shlex.split(re.search("`avo (answer .*) < REPLY`", shown)[1]), input=f"x = {x}")

    with ThreadPoolExecutor(1) as pool:
        answered = pool.submit(answer_both)
        assert arms(avo_ray.sweep(config, out="sweep"))["base"]["mean"] == 25
    answered.result()
    answer = next(Path("sweep").glob("cells/*/*/seed-1/requests/*.txt"))
    assert "has ended" in avo("request", "--after", answer.stem, "--run", "sweep").stdout


def test_each_cell_is_the_run_that_its_settings_give_alone_however_the_sweep_is_split(toy):
    both = {"one": {}, "two": {"islands": {"count": 2, "migrate_every": 2}}}
    whole = avo_ray.sweep(plan(toy, 8, arms=both, parallel=2), out="whole")
    avo_ray.sweep(plan(toy, 4, arms={"one": {}}, seeds=1), out="grown")
    first = avo_ray.open_run("grown/cells/toy/one/seed-0")
    before = first.folder.island().journal.read_bytes()
    grown = avo_ray.sweep(plan(toy, 8, arms=both), out="grown")
    assert grown.summary["groups"] == whole.summary["groups"]
    assert first.folder.island().journal.read_bytes().startswith(before)
    assert json.loads((whole.path / "summary.json").read_text()) == whole.summary
    assert "is the reference" in (whole.path / "report.html").read_text()

    alone = evolve({"target": str(toy), "seed": 1, "budget": {"steps": 8}, **both["two"]})
    cell = avo_ray.open_run("whole/cells/toy/two/seed-1")
    assert cell.lineage(all=True) == alone.lineage(all=True)
    assert arms(whole)["two"]["cells"][1]["score"] == alone.best.primary
    steps = [row for row in rows(whole, "steps.csv") if (row["arm"], row["seed"]) == ("two", "1")]
    assert [(row["step"], row["island"]) for row in steps[1:]] == [
        (str(step + 1), str(step % 2)) for step in range(8)
    ]
    assert float(steps[-1]["best"]) == alone.best.primary

    settled = cell.folder.island().journal.read_bytes()
    assert avo_ray.sweep(plan(toy, 8, arms=both), out="whole").summary == whole.summary
    assert cell.folder.island().journal.read_bytes() == settled


def test_arms_meet_at_equal_cost_and_winners_are_scored_on_the_test_split(tmp_path):
    target = make_target(tmp_path / "toy", evaluator=BY_SPLIT, splits=["train", "test"])
    both = {"cheap": priced(0.1, 1), "dear": priced(0.2, 3)}
    done = avo_ray.sweep(plan(target, arms=both, equal="usd", seeds=1))
    [group] = done.summary["groups"]
    assert (group["budget"], group["scored_on"]) == (0.4, "test")
    assert {name: arm["mean"] for name, arm in arms(done).items()} == {"cheap": 1014, "dear": 1016}
    assert [(row["selected_score"], row["usd"]) for row in rows(done)] == [
        ("14.0", "0.4"),
        ("16.0", "0.8"),
    ]
    assert "not distinguishable from cheap with 1 seed" in arms(done)["dear"]["sentence"]

    by_steps = avo_ray.sweep(plan(target, arms=both, seeds=1))
    assert arms(by_steps)["dear"]["mean"] == 1022
    three = avo_ray.sweep(plan(target, 3, arms=both, seeds=1))
    [gap] = three.summary["cells"]["missing"]
    assert gap["state"] == "failed" and "fails on the test split" in gap["reason"]


def test_the_cost_cap_holds_over_resumes_and_dropped_arms(toy):
    def capped(usd, name="paid"):
        paid = priced(0.25, 1) | {"budget": {"usd": 1}}
        return avo_ray.sweep(plan(toy, 9, arms={name: paid}, seeds=3, max_usd=usd, parallel=2))

    short = capped(2.5)
    assert (short.summary["spent"]["usd"], short.summary["cells"]["done"]) == (2, 2)
    assert "max_usd" in rows(short)[2]["reason"] and rows(short)[2]["state"] == "not run"
    assert capped(2.9).summary["cells"]["done"] == 2
    assert capped(3).summary["spent"]["usd"] == 3
    assert capped(4, "renamed").summary["cells"]["done"] == 1


def test_a_failed_cell_is_reported_and_its_text_stays_text(toy):
    write(".", {"odd.py": "from avo_ray.populations.lineage import Lineage\nclass Odd(Lineage):\n"
                "    def select(self, history, rng): raise KeyError('boom')\n"})  # fmt: skip
    broken = {"fine": {}, "=cmd()": {"population": "odd.py:Odd"}}
    done = avo_ray.sweep(plan(toy, arms=broken))
    assert [(row["arm"], row["state"]) for row in rows(done)[:2]] == [
        ("fine", "done"),
        ("'=cmd()", "failed"),
    ]
    assert ["boom" in gap["reason"] for gap in done.summary["cells"]["missing"]] == [True, True]
    assert "No score for 2 of its 2 cells" in arms(done)["=cmd()"]["sentence"]


def test_a_cell_whose_actor_is_killed_goes_on(toy):
    write(".", {"fatal.py": f"""\
import os, pathlib
from avo_ray.core.records import Variation

class Fatal:
    def vary(self, workspace):
        if workspace.step.id == 2 and not os.path.exists(once := {os.path.abspath("once")!r}):
            pathlib.Path(once).touch()
            os.kill(os.getpid(), {int(signal.SIGKILL)})
        (workspace.path / "program.py").write_text(f"x = {{10 + workspace.step.id}}")
        return Variation()
"""})  # fmt: skip
    done = avo_ray.sweep(plan(toy, base={"operator": "fatal.py:Fatal"}))
    assert os.path.exists("once")
    assert [(row["steps"], row["score"]) for row in rows(done)] == [("4", "14.0")] * 2


def test_an_operator_cannot_read_other_cells_and_its_waits_are_shown(toy):
    pry = script(f"""
        if not os.path.exists(flag := {os.path.abspath("state/waited")!r}):
            open(flag, "w").close(); sys.exit(75)
        seen = os.path.exists({os.path.abspath("out/sweep.json")!r})
        try: open({os.path.abspath("out/sweep.json")!r}).read()
        except OSError: seen = False
        open("program.py", "w").write(f"x = {{20 + seen}}")
    """, writable=[os.path.abspath("state")])  # fmt: skip
    notices = []
    settings = plan(toy, 1, seeds=1, base={"operator": pry})
    done = avo_ray.sweep(settings, out="out", on_notice=notices.append)
    assert rows(done)[0]["score"] == "20.0"
    assert any(text.startswith("cells/toy/base/seed-0: Waiting") for text in notices)


def test_what_ran_cannot_change_but_what_never_ran_can_be_mended(tmp_path):
    target = make_target(tmp_path / "toy", seed="x = None  # 1 # avo: 1..9\n")
    with pytest.raises(InputError, match="The seed of toy"):
        avo_ray.sweep(plan(target))
    make_target(target)
    done = avo_ray.sweep(plan(target))
    assert done.summary["cells"]["done"] == 2
    with pytest.raises(InputError, match="base: crossover has changed"):
        avo_ray.sweep(plan(target, base={"crossover": 0.5}))
    write(target, {"eval.py": "print()"})
    with pytest.raises(InputError, match=r"the target's eval\.py has changed"):
        avo_ray.sweep(plan(target))
    assert len(events(avo_ray.open_run(done.path / "cells/toy/base/seed-0"), "told")) == 5


def test_a_dry_run_lists_the_grid_and_the_most_it_can_cost(toy):
    grid = {"target": [str(toy), "landscapes"], "crossover": [0, 0.5]}
    settings = plan(toy, arms={"free": {}, "paid": priced(1, 1) | {"budget.usd": 2}}, grid=grid)
    write(".", {"plan.yaml": yaml.safe_dump(settings)})
    facts = json.loads(avo("sweep", "plan.yaml", "--dry-run", "--json").stdout)
    assert (len(facts["cells"]), facts["most_steps"], facts["most_usd"]) == (16, 64, 16)
    assert {cell["group"] for cell in facts["cells"]} == {"toy", "landscapes"}
    assert "at most $5" in avo("sweep", "plan.yaml", "--dry-run", "--set", "max_usd=5").stdout
    assert not os.path.exists("runs")
    assert "avo sweep" in avo("run", "plan.yaml", status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 3}, "Did you mean 'seeds'"),
        ({"arms": {"a": {"populaton": "archive"}}}, "Did you mean 'population'"),
        ({"arms": {"a": {}}, "reference": "b"}, "no arm 'b'"),
        ({"arms": {"a b": {}, "A/B": {}}}, "share the folder"),
        ({"grid": {"target": ["./a/toy", "./b/toy"], "crossover": [0]}}, "Rename one"),
        ({"equal": "usd"}, "uses no model"),
        ({"equal": "tokens", "base": {"operator": script("")}}, "uses no model"),
        ({"base": {"budget": {"steps": None, "usd": 10}}}, "would never end"),
        ({"base": {"operator": "api"}, "max_usd": 1}, r"budget\.usd"),
        ({"seeds": 10_000, "grid": {"crossover": [0, 1]}}, "limit is 10,000"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(toy, change, message):
    with pytest.raises(InputError, match=message):
        avo_ray.sweep(plan(toy, **change))
    assert not os.path.exists("runs")


def test_settings_as_people_write_them_mean_what_they_say(toy, tmp_path):
    arm = {
        "placement": {"labels": {"ray.io/accelerator-type": "H100"}},
        "islands": {"each": [{"goal": "~10% faster"}]},
    }
    grid = {"islands.migrate_every": [5], "supervisor.patience": [3], "islands.count": [2, 4]}
    settings = plan("landscapes", arms={"islands": arm}, grid=grid)
    write("elsewhere", {"plan.yaml": yaml.safe_dump(settings, sort_keys=False)})
    two, four = sweep_config.load(
        tmp_path / "elsewhere/plan.yaml", {"base.target": "./toy"}
    ).layouts
    assert two.place != four.place and len(two.place.parent.name) == 60
    assert two.config.target == str(toy)
    assert two.config.placement.labels == {"ray.io/accelerator-type": ("H100",)}
    assert two.config.goal_of(0) == "~10% faster"


def test_an_arm_whose_steps_have_no_price_does_not_win_at_equal_cost(toy):
    both = {"paid": priced(0.1, 2), "unpriced": priced(0, 1)}
    done = avo_ray.sweep(plan(toy, 2, arms=both, equal="usd", seeds=1))
    assert done.summary["groups"][0]["budget"] == 0.2
    assert [arm["mean"] for arm in arms(done).values()] == [14, None]
    assert "recorded no usd" in rows(done)[1]["reason"]


def test_a_fresh_score_that_crashed_is_taken_again_by_a_repeat(tmp_path):
    data = write(tmp_path / "data", {"train": ""})
    evaluator = f"{BY_SPLIT}open({str(data)!r} + '/' + os.environ['AVO_SPLIT'])"
    spec = {"splits": ["train", "test"], "sandbox": {"read": [str(data)]}}
    settings = plan(make_target(tmp_path / "toy", evaluator=evaluator, **spec), 1, seeds=1)
    settings["base"] |= priced(1, 1)
    assert rows(avo_ray.sweep(settings))[0]["state"] == "failed"
    write(data, {"test": ""})
    assert rows(avo_ray.sweep(settings))[0]["score"] == "1011.0"


def test_a_target_that_is_mended_by_adding_a_file_is_frozen_again(tmp_path):
    target = make_target(tmp_path / "toy", evaluator="import helper")
    with pytest.raises(InputError, match="The seed of toy"):
        avo_ray.sweep(plan(target, 1, seeds=1))
    write(target, {"helper.py": """print('{"correct": true, "primary": 7}')"""})
    done = avo_ray.sweep(plan(target, 1, seeds=1))
    assert rows(done)[0]["score"] == "7.0"
    write(target, {"stray.txt": ""})
    assert avo_ray.sweep(plan(target, 1, seeds=1)).summary == done.summary
    assert not (done.path / "targets/toy/stray.txt").exists()


def test_a_stopped_sweep_counts_what_its_running_cells_have_spent(toy):
    stalling = PRICED.replace("return V", "workspace.meter.wait('busy', 600)\n        return V")
    settings = plan(toy, seeds=1, base=priced(3, 1))
    write(".", {"priced.py": stalling})

    def stop_at_the_wait(text):
        if "Waiting" in text:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        avo_ray.sweep(settings, out="out", on_notice=stop_at_the_wait)
    with open("out/summary.json") as file:
        assert json.load(file)["spent"]["usd"] == 3


def test_a_repeat_that_is_stopped_at_once_keeps_the_results_that_it_had(toy, monkeypatch):
    done = avo_ray.sweep(plan(toy, 2))

    def stop(*_):
        raise KeyboardInterrupt

    def stopped(settings):
        with pytest.raises(KeyboardInterrupt):
            avo_ray.sweep(settings)
        return json.loads((done.path / "summary.json").read_text())

    monkeypatch.setattr(drive, "local_pool", stop)
    assert stopped(plan(toy, 2)) == done.summary
    stopped(plan(toy, 2, seeds=3))
    assert [row["state"] for row in rows(done)] == ["done", "done", "not run"]
    stopped(plan(toy, 3))
    assert [(row["state"], row["steps"]) for row in rows(done)] == [("not run", "2")] * 2


def test_a_sweep_has_a_report_to_watch_from_its_start(toy):
    pages = []
    avo_ray.sweep(
        plan(toy, 1, seeds=1),
        out="out",
        on_cell=lambda *_: pages.append(follow.find(Path("out")).page()),
    )
    assert [page.final for page in pages] == [False]


FLAKY = """\
import pathlib, runpy
from avo_ray.core.records import Cost, Variation

class Flaky:
    def __init__(self, every):
        self.every = every

    def vary(self, workspace):
        workspace.meter.spend(Cost(usd=0.5, unpriced=int(self.every > 1)))
        if workspace.step.id % self.every:
            raise KeyError("no such field")
        (workspace.path / "program.py").write_text(f"x = {10 + workspace.step.id}")
        return Variation()

def unused():
    import helper
"""


@pytest.fixture
def command(capsys):
    """Return a function that runs `avo` in this process, whose Ray is up, and gives its output."""

    def run(*words, status=0):
        with pytest.raises(SystemExit) as stop:
            cli.main(list(words))
        output = "".join(capsys.readouterr())
        assert (stop.value.code or 0) == status, output
        return output

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield run
    for number, handler in handlers.items():  # `cli.main` replaces them
        signal.signal(number, handler)


@pytest.fixture(scope="module")
def flaky(tmp_path_factory, _one_ray):
    """Return a sweep in which one point of an arm's own grid fails on every other step."""
    home = tmp_path_factory.mktemp("flaky")
    operator = {"kind": "op.py:Flaky"}
    both = {"lineage": {}, "mine": {"operator": operator, "grid": {"operator.every": [1, 2]}}}
    settings = yaml.safe_dump(plan(make_target(home / "toy"), 2, seeds=1, arms=both))
    write(home, {"op.py": FLAKY, "helper.py": "", "notebook.py": "", "plan.yaml": settings})
    return avo_ray.sweep(home / "plan.yaml", out=home / "out")


def test_an_arm_whose_operator_raises_is_warned_of_beside_its_verdict(flaky, command):
    sound, broken = (arms(flaky)[f"mine, operator.every={n}"] for n in (1, 2))
    assert (sound["outcomes"]["accepted"], sound["warnings"]) == (2, [])
    assert (broken["outcomes"]["accepted"], broken["outcomes"]["error"]) == (1, 1)
    assert [(row["state"], row["error"]) for row in rows(flaky)[1:]] == [("done", n) for n in "01"]
    again = ["sweep", str(flaky.path.parent / "plan.yaml"), "--out", str(flaky.path)]
    lines = command(*again, "--set", f"reference={broken['name']}").splitlines()
    at = next(n for n, line in enumerate(lines) if "is the reference" in line)
    assert "WARNING: 1 of its 2 steps ended in an error, most often: " in lines[at + 1]
    assert "no such field" in lines[at + 1]
    assert lines[at + 2] == "    steps: 1 accepted, 1 error"
    assert sum(f"compared with {broken['name']}, which has a" in line for line in lines) == 2


@pytest.mark.parametrize("name", ["op.py", "helper.py"])
def test_a_repeat_notices_that_an_arms_code_has_changed(flaky, name):
    home = flaky.path.parent
    before = (home / name).read_text()
    write(home, {name: f"{before}\nMENDED = True\n"})
    try:
        with pytest.raises(InputError, match=f"every=1: {name} has changed since its cells ran"):
            avo_ray.sweep(home / "plan.yaml", out=flaky.path)
    finally:
        write(home, {name: before})
    assert (flaky.path / "parts/toy/mine_operator.every=1" / name).read_text() == before


def test_a_script_that_is_edited_during_a_sweep_starts_no_more_cells_until_they_run_anew(toy):
    def edit(x):
        write(".", {"edit.sh": f"echo x = {x} > program.py"})

    edit(11)
    settings = plan(toy, 1, base={"operator": {"kind": "command", "command": "sh edit.sh"}})
    first, second = rows(done := avo_ray.sweep(settings, on_cell=lambda *_: edit(12)))
    assert (first["score"], second["state"]) == ("11.0", "not run")
    assert second["reason"] == "edit.sh changed while the sweep ran"
    with pytest.raises(InputError, match=r"base: edit\.sh has changed.* remove .*cells/toy/base,"):
        avo_ray.sweep(settings)
    shutil.rmtree(done.path / "cells/toy/base")
    assert rows(avo_ray.sweep(settings | {"seeds": 1}))[0]["score"] == "12.0"


def test_the_tables_have_a_column_for_each_grid_key_and_only_numbers_for_money(flaky):
    columns = ("config_arm", "grid.operator.every", "usd", "usd_known")
    assert [[row[key] for key in columns] for row in rows(flaky)] == [
        ["lineage", "", "0.0", "0.0"],
        ["mine", "1", "1.0", "1.0"],
        ["mine", "2", "", "1.0"],
    ]
    columns = ("grid.operator.every", "seed", "step", "outcome", "score", "best", "usd")
    assert [[row[key] for key in columns] for row in rows(flaky, "steps.csv")[3:]] == [
        ["1", "0", "0", "accepted", "10.0", "10.0", "0.0"],
        ["1", "0", "1", "accepted", "11.0", "11.0", "0.5"],
        ["1", "0", "2", "accepted", "12.0", "12.0", "1.0"],
        ["2", "0", "0", "accepted", "10.0", "10.0", "0.0"],
        ["2", "0", "1", "error", "", "10.0", ""],
        ["2", "0", "2", "accepted", "12.0", "12.0", ""],
    ]


def test_a_shared_sweep_has_its_runs_code_and_version_and_no_path_of_the_machine(flaky, command):
    assert "only --share" in command("export", "--run", str(flaky.path), "-o", "record", status=2)
    assert "3 runs" in command("export", "--run", str(flaky.path), "--share", "-o", "record")
    files = {path: file.data for path, file in read_all(Path("record")).items()}
    assert {"results.csv", "steps.csv", "report.html", "plot.png"} <= files.keys()
    assert json.loads(files["summary.json"])["versions"] == [__version__]
    assert json.loads(files["sweep.json"])["versions"] == [__version__]
    code = read_all(Path("record/parts/toy/mine_operator.every=2"))
    assert {path: file.data.decode() for path, file in code.items()} == {
        "op.py": FLAKY,
        "helper.py": "",
    }
    assert [path for path, data in files.items() if bytes(flaky.path.parent) in data] == []
    for root in (flaky.path, Path("record")):
        assert (
            "The best score is 12"
            in (root / "cells/toy/mine_operator.every=2/seed-0/report.html").read_text()
        )
    assert "It is a tie" in (flaky.path / "report.html").read_text()
    assert avo_ray.open_run("record/cells/toy/mine_operator.every=2/seed-0").best.primary == 12
    command("plot", "--run", "record", "--kind", "scores", "-o", "figure.pdf")
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="record is a shared record"):
        avo_ray.sweep(flaky.path.parent / "plan.yaml", out="record")
    with pytest.raises(InputError, match="record is not an empty folder"):
        flaky.share("record")
