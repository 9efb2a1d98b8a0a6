import threading

import pytest

from avo_ray import InputError, session
from support import avo, events, eventually, evolve, outcomes, script, start, submit, write, writes


def stall(run):
    return run.status()["islands"][0]["stall"]


def test_five_steps_without_a_new_best_are_a_stall_and_ties_do_not_end_it(run):
    for program in ("x = 1", "x = 2", "x = 10.0", "x = 3"):
        submit(run, program)
    assert not run.status()["supervisor_recommended"]
    write(run.folder.work, {"program.py": "x = 4"})
    assert session.submit(run.folder, "again").supervisor_recommended
    assert stall(run) == "no new best in 5 steps"
    assert "supervisor --run" in session.prompt(run.folder)
    submit(run, "x = 11")
    assert stall(run) is None


def test_the_first_small_gain_after_a_large_one_asks_for_another_design(run):
    def is_asked(program):
        submit(run, program)
        return "The last gain was under 1%" in session.prompt(run.folder)

    asked = [is_asked(f"x = {x}") for x in (10.01, 200, 201, 5, 202, 400)]
    assert asked == [False, False, True, False, False, False]
    write(run.folder.work, {"program.py": "x = 401"})
    assert "The last gain was under 1%" in avo("submit", "--run", run.path, "-m", "tuned").stdout


@pytest.mark.parametrize(
    ("programs", "reason"),
    [
        (["x = 1"] * 3, "the same files were proposed 3 times"),
        ([f"{chr(10) * n}x = {n} / 0" for n in (1, 2, 3)], "the same failure 3 times"),
        (["x = 10 # a", "x = 10 # b"] * 2, "edits undo each other, at steps 3, 4"),
    ],
)
def test_a_cycle_is_seen_before_the_patience_is_up(run, programs, reason):
    for program in programs:
        assert stall(run) is None
        submit(run, program)
    assert stall(run).startswith(reason)


def test_directions_stay_until_they_work_or_expire_and_a_repeated_stall_escalates(toy, tmp_path):
    run = start(toy, tmp_path / "run", supervisor={"patience": 2, "expire": 3})
    submit(run, "x = 1", "a small x"), submit(run, "x = 2")
    brief = session.supervisor_brief(run.folder)
    assert "no new best in 2 steps" in brief
    assert "Step 1, rejected at 1: a small x" in brief
    session.advise(run.folder, "1. Try primes")
    assert stall(run) is None
    shown = []
    for value in (3, 5, 7, 8):
        shown.append("Try primes" in session.prompt(run.folder))
        submit(run, f"x = {value}")
    assert shown == [True, True, True, False]
    brief = session.supervisor_brief(run.folder)
    assert "second intervention" in brief
    assert "Try primes" in brief
    session.advise(run.folder, "1. Go large")
    assert "Go large" in session.prompt(run.folder)
    submit(run, "x = 99")
    assert "Go large" not in session.prompt(run.folder)
    assert [event["source"] for event in events(run, "advised")] == ["supervisor"] * 2
    with pytest.raises(InputError, match="empty"):
        session.advise(run.folder, " ")


def test_unattended_the_backend_answers_and_its_edits_are_dropped(toy):
    adviser = script("""
        try: open("stray.py", "w")
        except OSError: pass
        print("write 77 after", "no new best in 5 steps" in sys.stdin.read())
    """)
    operator = script(
        "x = 77 if 'after True' in sys.stdin.read() else step\n"
        "open('program.py', 'w').write(f'x = {x}')",
        supervisor={"command": adviser["command"]},
    )
    run = evolve({"target": toy, "operator": operator, "budget": {"steps": 7}})
    assert outcomes(run) == ["rejected"] * 5 + ["accepted", "rejected"]
    assert [path.name for path in run.folder.work.glob("*.py")] == ["program.py"]
    assert "write 77" in (run.folder.island().logs / "step-0006.log").read_text()


def test_a_supervisor_that_fails_is_not_asked_again_at_every_step(toy):
    operator = writes(*(f"x = {n}" for n in range(1, 9))) | {"supervisor": {"command": "false"}}
    run = evolve({"target": toy, "operator": operator, "budget": {"steps": 8}})
    assert [event["text"] for event in events(run, "advised")] == [""]
    assert outcomes(run) == ["rejected"] * 8


def test_a_person_steers_a_run_that_is_going_on(run, tmp_path):
    go = tmp_path / "go"
    operator = script(f"""
        import time
        while not os.path.exists({str(go)!r}): time.sleep(0.02)
        open("program.py", "w").write(f"x = {{20 * step}}")
        print("mind the gap" in sys.stdin.read())
    """)
    settings = {"resume": run.path, "operator": operator, "budget__steps": 3}
    thread = threading.Thread(target=evolve, kwargs=settings)
    thread.start()
    try:
        eventually(lambda: events(run, "asked")[-1]["operator"] == "command")
        session.advise(run.folder, "mind the gap")
    finally:
        go.touch()
        thread.join()
    # The step in flight found a new best without having seen it, which does not retire it.
    assert [row["summary"] for row in run.lineage()[1:]] == ["False", "True", "False"]
    assert [event["source"] for event in events(run, "advised")] == ["person"]


def test_gains_in_the_last_digits_are_new_bests_that_do_not_hide_a_stall(run):
    for step in range(1, 6):
        assert submit(run, f"x = 10 + {step}e-13").new_best
    assert stall(run) == "no new best in 5 steps"
    submit(run, "x = 10.000001")
    assert stall(run) is None
