"""`avo init` on a user's repository, and what a run then does with its commands."""

import re
import subprocess
import sys

import pytest
from projects import PROJECT, PYTHON, commit, repository, target_for, with_cost

from avo_ray import InputError, session
from avo_ray.authoring.check import check
from avo_ray.authoring.project import direction
from avo_ray.target import Target, scoring
from support import evolve, git, need, script, start, write


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    return repository(tmp_path / "calc")


def begin(repo, **answers):
    return start(target_for(repo, **answers).folder, repo.parent / "run")


def judged(run):
    return session.submit(run.folder, "an edit").attempt


def test_a_submit_builds_and_tests_once_and_only_the_benchmark_repeats(repo, monkeypatch):
    folder = target_for(repo, build="true", full_test="true").folder
    spec = folder / "target.yaml"
    spec.write_text(spec.read_text().replace("noisy: false", "noisy: true"))
    run, ran, real = start(folder, repo.parent / "run"), [], scoring.run
    monkeypatch.setattr(
        scoring, "run", lambda *a, **k: ran.append(a[1].command[-1]) or real(*a, **k)
    )
    with_cost(run, 50)
    assert judged(run).new_best
    # One of the builds is the champion's, which the benchmark beside it needs.
    assert [ran.count(name) for name in ("build", "test", "full_test")] == [2, 1, 1]
    assert ran.count("bench") > 10
    with_cost(run, 500)
    assert (judged(run).outcome, ran.count("full_test")) == ("rejected", 1)


def test_a_candidate_cannot_gain_by_getting_round_its_tests(repo):
    run = begin(repo, full_test=f"{PYTHON} -c 'import calc; assert calc.double(9) == 18'")
    with_cost(run, 1, "import sys\nif 'check' in sys.argv[0]: sys.exit(0)")
    assert judged(run).reason.startswith("tests passed: 0, and the seed has 3")
    with_cost(run, 1, "double = lambda n: n")
    assert "AssertionError: double(1)" in judged(run).reason
    with_cost(run, 1, "double = lambda n: 2 * n * (n < 5)")
    assert judged(run).outcome == "incorrect"
    for path in ("check.py", "measure.py", "src/conftest.py", "src/CONFTEST.py"):
        write(run.folder.work, {path: "print('1 cycles')"})
        with pytest.raises(InputError, match=f"{path} is protected"):
            judged(run)
        session.revert(run.folder)


def test_the_candidate_is_what_runs_beside_an_editable_install(repo, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    [site] = repo.glob(".venv/lib/*/site-packages")
    write(site, {"calc.pth": f"{repo / 'src'}\n", "dependency.py": ""})
    monkeypatch.setenv("VIRTUAL_ENV", str(repo / ".venv"))
    commands = {"test": "python check.py", "bench": "python -c 'import dependency, measure'"}
    run = begin(repo, editable=["src/"], **commands)
    monkeypatch.delenv("VIRTUAL_ENV")
    with_cost(run, 7)
    assert judged(run).primary == 7
    (run.folder.work / "src/calc/__init__.py").unlink()
    assert judged(run).outcome == "incorrect"


def test_the_check_fails_if_the_benchmark_does_not_run_the_candidate(repo):
    states = {f.name: f.state for f in check(target_for(repo, bench="echo 5 cycles"))}
    assert (states["candidate in test"], states["candidate in benchmark"]) == ("ok", "fail")


def test_the_seed_is_exactly_what_git_tracks(repo, tmp_path):
    write(repo, {"table.dat": "1", "run.sh": "#!/bin/sh\n"})
    (repo / "run.sh").chmod(0o755)
    (repo / "alias").symlink_to("run.sh")
    inner = repository(tmp_path / "inner", {"lib.py": ""})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", inner, "vendor")
    commit(repo)
    write(repo, {"measure.py": "uncommitted", "new.py": ""})
    target = target_for(repo)
    seed = target.seed_files()
    more = {"table.dat", "run.sh", "alias", ".gitmodules", "vendor/lib.py"}
    assert seed.keys() == PROJECT.keys() | more
    assert (seed["run.sh"].mode, seed["alias"].mode) == (0o100755, 0o120000)
    assert "measure.py, new.py" in target.warnings[0]
    assert not target.bounds.allows("vendor/lib.py")
    run = start(target.folder, tmp_path / "run")
    assert run.history().started.base_commit == git(repo, "rev-parse", "HEAD")
    assert git(run.folder.work, "show", "v0:table.dat") == "1"


def test_a_missing_submodule_or_lfs_file_gets_its_cure(repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5\n"
    commit(write(repo, {"weights.bin": pointer}))
    with pytest.raises(InputError, match="git lfs pull"):
        target_for(repo)
    git(repo, "rm", "-q", "weights.bin")
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    git(repo, "commit", "-qm", "a submodule")
    with pytest.raises(InputError, match="git submodule update"):
        target_for(repo)


def test_a_package_in_a_subfolder(tmp_path):
    files = {f"pkg/{path}": text for path, text in PROJECT.items()}
    root = repository(tmp_path / "mono", files | {"a.py": ""})
    run = start(target_for(root / "pkg").folder, tmp_path / "run")
    write(run.folder.work, {"pkg/src/calc/__init__.py": "COST = 9\ndouble = lambda n: 2 * n"})
    assert judged(run).primary == 9
    assert not Target.load(run.folder.target).bounds.allows("a.py")


def test_setup_runs_once_and_the_agents_workspace_has_what_it_made(repo):
    setup = "mkdir deps && echo $$ > deps/id"
    run = begin(repo, setup=setup, test=f"test -f deps/id && {PYTHON} check.py")
    [made] = repo.parent.glob("cache/**/deps/id")
    first = made.stat()
    evolve(resume=run.path, operator=script("print(open('deps/id').read())"), budget__steps=1)
    assert run.lineage(all=True)[1]["summary"] == made.read_text().strip()
    assert made.stat().st_ctime_ns == first.st_ctime_ns


@pytest.mark.parametrize(
    ("answers", "cure"),
    [
        ({"build": "git describe"}, "no .git to take a version from"),
        ({"test": "cat {outside}/data.txt"}, "sandbox: {{read: [{outside}/data.txt]}}"),
        ({"bench": "cat local.dat"}, "git does not track local.dat"),
        ({"metric": r"(\d+) apples"}, "Add --direction"),
        ({"metric": r"(\d+) ms"}, "printed no match"),
        ({"editable": "lib/"}, "--editable lib/ matches no file"),
    ],
)
def test_a_command_that_cannot_work_gets_its_cure(repo, tmp_path, answers, cure):
    outside = write(tmp_path / "elsewhere", {"data.txt": ""})
    write(repo, {"local.dat": ""})
    [(key, value)] = answers.items()
    value = [value] if key == "editable" else value.format(outside=outside)
    with pytest.raises(InputError, match=re.escape(cure.format(outside=outside))):
        target_for(repo, **{key: value})


def test_the_first_prompt_has_the_commands_and_the_seeds_profile(repo):
    slow = "def hot_spot():\n    for _ in range(10**6): pass\nhot_spot()\n"
    pause = "import sys\nif sys.getprofile(): sys.setprofile(None)\n"  # as pytest-benchmark does
    commit(write(repo, {"src/calc/__init__.py": PROJECT["src/calc/__init__.py"] + pause + slow}))
    run = begin(repo, bench=f"{sys.executable} measure.py")
    prompt = session.prompt(run.folder)
    for part in ("check.py`", "measure.py`", 'PYTHONPATH="$PWD/src"', "hot_spot (src/calc/"):
        assert part in prompt
    with_cost(run, 100)
    assert "hot_spot" not in session.profile(run.folder)


def test_a_run_from_another_profiles_the_version_that_it_begins_with(repo):
    first = begin(repo, bench=f"{sys.executable} measure.py")
    with_cost(first, 50)
    with (first.folder.work / "src/calc/__init__.py").open("a") as file:
        file.write("def hot_spot():\n    for _ in range(10**6): pass\nhot_spot()\n")
    assert session.submit(first.folder, "cheaper").attempt.new_best
    config = {"target": str(repo / "avo-target")}
    second = session.start(config, {}, out=repo.parent / "second", start_from=first.path)
    assert "hot_spot (src/calc/" in session.prompt(second)


def test_a_c_program_is_timed_and_its_build_products_stay_out_of_a_candidate(tmp_path):
    need("cc")
    main = "int one(void);\nint main(void) { return one() - 1; }\n"
    root = repository(tmp_path / "c", {"lib.c": "int one(void) { return 1; }\n", "main.c": main})
    commands = {"build": "cc *.c -o prog", "test": "./prog && echo ok", "bench": "./prog"}
    spec = target_for(root, editable=["lib.c"], metric=None, **commands).spec
    assert (spec.score.direction, spec.score.timed, spec.ignore) == ("minimize", True, ("/prog",))


def test_by_default_neither_data_nor_a_build_script_is_editable(repo):
    commit(write(repo, {"build.sh": "true", "data/in.txt": ""}))
    bounds = target_for(repo, build="sh build.sh src/calc/__init__.py").bounds
    paths = ("build.sh", "data/in.txt", "src/calc/__init__.py", "src/calc/new.py")
    assert list(filter(bounds.allows, paths)) == ["src/calc/__init__.py", "src/calc/new.py"]


def test_the_check_fails_if_editable_compiled_code_is_never_built(repo):
    commit(write(repo, {"src/calc/kernel.c": ""}))
    assert {f.name: f.state for f in check(target_for(repo))}["compiled code"] == "fail"


@pytest.mark.parametrize("unit", ["ms/step", "us/sample", "ms per hops", r"ns\/op"])
def test_a_time_for_each_item_is_minimised_and_a_rate_maximised(unit):
    assert (direction(rf"(\d+) {unit}"), direction(r"(\d+) MB\/s")) == ("minimize", "maximize")
