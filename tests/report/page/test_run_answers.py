"""These tests ask a run's page what its readers do: what did I get, and is it real?"""

import itertools
import json
import shutil

import pytest
from playwright.sync_api import expect

from avo_ray import open_run, session
from avo_ray.report.page import code, transcripts
from support import ROOT, avo, evolve, make_target, script, start, submit, write

OPERATOR = """
print("thinking in step", step, "about", {markup!r}, "in", os.getcwd(), "." * 400, "the end")
open("program.py", "w").write(["x = 20", "x = 30", "x = 5", "boom"][step - 1] + "\\n")
if step == 1:
    open("added.txt", "w").write({markup!r})
    open("blob", "wb").write(bytes(9))
    os.remove("gone.txt")
"""


@pytest.fixture(scope="module")
def evolved(tmp_path_factory, markup):
    """Return a run with two gains, a loss and a crash, beside three baselines."""
    scores = {"low": {"x": 12}, "near": {"x": 12.1}, "high": {"x": 40}}
    folder = tmp_path_factory.mktemp("evolved")
    target = make_target(folder / "t", baselines={"command": ["echo", json.dumps(scores)]})
    write(target, {"seed/kept.txt": "as it was\n" * 50, "seed/gone.txt": "old\n"})
    operator = script(OPERATOR.format(markup=markup("text")))
    return evolve({"target": target, "operator": operator, "budget": {"steps": 4}}, folder / "run")


def read(page, sheet, within="#attempt"):
    page.locator(within).get_by_role("button", name=sheet).click()
    return page.locator(".sheet")


def close(page):
    page.get_by_role("button", name="Close").click()
    page.wait_for_function("() => !location.hash.includes('/')")
    expect(page.locator("#reader")).to_be_hidden()


def test_any_version_shows_its_code_its_change_and_its_transcript(evolved, show, markup, tmp_path):
    page = show(evolved)
    sheet, files = read(page, "Code", "#result"), page.get_by_label("File", exact=True)
    names = ["added.txt (added)", "blob (added)", "program.py (changed)", "kept.txt"]
    assert files.locator("option").all_inner_texts() == names
    texts = {"program.py": "x = 30", "kept.txt": "as it was", "blob": "binary file of 9 bytes"}
    for name, text in (texts | {"added.txt": markup("text")}).items():
        files.select_option(name)
        assert text in sheet.inner_text()

    read(page, "Change from the seed", "#reader")
    lines = ["-old", "-x = 10  # avo: 1..1000", "+x = 30"]
    assert sheet.locator(".removed, .added").all_inner_texts() == [f"+{markup('text')}", *lines]
    said = read(page, "Transcript", "#reader").inner_text()
    assert f"thinking in step 2 about {markup('text')}" in said
    assert str(tmp_path.parent) not in said
    assert page.locator("img, main script").count() == 0

    close(page)
    page.locator("#attempt").get_by_role("button", name="v1 · step 1").click()
    assert read(page, "Change from the seed").locator(".added").last.inner_text() == "+x = 20"

    evolved.export(tmp_path / "record", share=True)
    page = show(open_run(tmp_path / "record"), "#0-2/change")
    assert page.locator(".sheet .added").last.inner_text() == "+x = 30"
    assert "leaves transcripts out" in read(page, "Transcript", "#reader").inner_text()
    (tmp_path / "record/lineage.bundle").write_text("torn")
    said = show(open_run(tmp_path / "record"), "#0-2/code").inner_text(".sheet")
    assert "could not be read" in said and "git clone --mirror lineage.bundle" in said


def test_code_and_transcripts_have_limits_and_the_champion_goes_first(evolved, show, monkeypatch):
    for name, limit in {"FILE_LIMIT": 100, "FILES_LIMIT": 100, "CHANGES_LIMIT": 900}.items():
        monkeypatch.setattr(code, name, limit)
    monkeypatch.setattr(transcripts, "TRANSCRIPT_LIMIT", 100)
    monkeypatch.setattr(transcripts, "TRANSCRIPTS_LIMIT", 100)
    page = show(evolved, "#0-2/code")
    page.get_by_label("File", exact=True).select_option("kept.txt")
    assert "Cut here, of 500 bytes" in page.inner_text(".sheet")
    assert "+x = 30" in read(page, "Change from the seed", "#reader").inner_text()
    said = read(page, "Transcript", "#reader").inner_text()
    assert "thinking in step 2" in said and "bytes are left out" in said and "the end" in said

    page = show(evolved, "#0-1/code")
    for sheet in ("Code", "Change from the seed", "Transcript"):
        assert "Left out to keep this page small" in read(page, sheet, "#reader").inner_text()


def test_the_champion_meets_each_baseline_and_failures_say_why(evolved, show):
    page = show(evolved)
    assert page.locator("#result p").all_inner_texts() == [
        "The champion is v2 · step 2. It scores 30.",
        "It is better than the baseline low, at 2.5× its score: 30 against 12.",  # noqa: RUF001
        "It is better than the baseline near, at 2.48× its score: 30 against 12.1.",  # noqa: RUF001
        "It is worse than the baseline high, by 25%: 30 against 40.",
    ]
    labels = page.locator("#trajectory .labels span")
    assert labels.all_inner_texts() == ["low 12", "near 12.1", "high 40"]
    expect(labels.first).to_have_css("background-color", "rgb(255, 255, 255)")
    for a, b in itertools.combinations([label.bounding_box() for label in labels.all()], 2):
        sides = (("x", "width"), ("y", "height"))
        assert any(a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in sides)

    rows = page.locator(".attempts button")
    badges = ["incorrect", "rejected", "champion", "new best", "seed"]
    assert rows.locator(".badge").all_inner_texts() == badges
    page.get_by_label("Outcome").select_option("failed")
    assert "NameError: name 'boom' is not defined" in rows.locator(".why").inner_text()
    assert "1 failed" in page.locator(".tile", has_text="Steps").inner_text()


def test_a_shared_noisy_run_leads_with_its_pairs_and_shows_its_code(tmp_path, visit):
    shutil.copytree(ROOT / "examples/attention_c/second_leg", tmp_path / "shared")
    assert avo("report", "--run", "shared").stdout == "shared/report.html\n"
    page = visit(tmp_path / "shared/report.html", "#0-1")
    assert page.text_content("#attempt .score") == "+0.2% on v0, in 16 pairs"
    assert page.inner_text("#attempt .basis") == (
        "That is within noise. In those pairs it averaged 2.496, and v0 2.492."
    )
    assert "a single sample: one of the 16 runs" in page.inner_text("#attempt")
    assert page.locator("#attempt .added").count() > 0
    champion, baseline, newest = page.locator("#result p").all_text_contents()
    assert "still the seed" in champion and "2.614776, the mean of 8 fresh runs" in champion
    assert "better than the baseline numpy, at 2.61" in baseline
    assert "not measured in pairs" in baseline
    assert newest.endswith("v2 · step 2, measured +7.4% on v0, in 16 pairs, which is within noise.")
    source = read(page, "Code", "#result").locator(".source").text_content()
    assert source == (tmp_path / "shared/best/attention.c").read_text()


def test_back_and_focus_follow_the_reader_and_a_tap_brings_the_panel(toy, tmp_path, show):
    run = start(toy, tmp_path / "run", budget={"steps": 8})
    for program in ("x = 20", "x = 30"):
        submit(run, program)
    page = show(run)
    heading, panel = page.locator("#attempt h2"), page.locator("#attempt")
    assert page.get_by_label("Steps taken").evaluate("bar => bar.position") == 2 / 8

    panel.get_by_role("button", name="v1 · step 1").press("Enter")
    expect(heading).to_have_text("v1 · step 1")
    expect(panel).to_be_focused()
    assert "conversation is not part of the run" in read(page, "Transcript").inner_text()
    page.evaluate("history.back()")
    expect(page.locator("#reader")).to_be_hidden()
    expect(panel.get_by_role("button", name="Transcript")).to_be_focused()
    page.evaluate("history.back()")
    expect(heading).to_have_text("v2 · step 2")
    row = page.locator(".attempts button").last
    row.press("Enter")
    expect(heading).to_have_text("v0 · step 0")
    expect(row).to_be_focused()

    page = show(run)
    page.set_viewport_size({"width": 360, "height": 640})
    tree = page.locator("#tree canvas")
    tree.evaluate("canvas => canvas.scrollIntoView({block: 'end'})")
    page.wait_for_function("canvas => canvas.width < 1000", arg=tree.element_handle())
    expect(page.locator("#attempt h2")).not_to_be_in_viewport()
    tree.click(position={"x": 70, "y": (tree.bounding_box()["height"] - 20) / 2})
    expect(page.locator("#attempt h2")).to_have_text("v0 · step 0")
    expect(page.locator("#attempt .score")).to_be_in_viewport()
    read(page, "Code")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.keyboard.press("Escape")
    page.wait_for_function("() => location.hash === '#0-0'")


def test_it_says_who_made_an_attempt_what_is_disqualified_and_that_it_is_paused(run, show, markup):
    session.join(run.folder, "ada")
    write(run.folder.workspace("ada"), {"program.py": "x = 20"})
    session.submit(run.folder, "honest", agent="ada")
    run.inject(write("mine", {"program.py": "x = 900"}), "too good")
    run.disqualify("v2", markup("it cheats"))
    run.pause()
    page = show(run)
    assert page.inner_text(".masthead .badge") == "paused"
    assert "agent ada, " in page.inner_text("#attempt dl")
    assert (
        "By agent ada: honest" in page.locator(".attempts button", has_text="champion").inner_text()
    )
    assert "1 version was disqualified" in page.inner_text("#result")

    page.get_by_label("Outcome").select_option("disqualified")
    assert page.inner_text(".attempts .why") == markup("it cheats")
    page.locator(".attempts button").click()
    panel = page.locator("#attempt")
    assert panel.locator(".badge").inner_text() == "disqualified"
    assert f"Disqualified: {markup('it cheats')}" in panel.inner_text()
    assert "a person, " in panel.locator("dl").inner_text()
    assert read(page, "Code").locator(".source").inner_text() == "x = 900"
    assert page.locator("img").count() == 0
