"""These functions make numbers and outside text fit for records and terminals."""

import re
from collections.abc import Mapping, Sequence

from avo_ray.core.gain import Gain
from avo_ray.core.records import Duel, Interval, Score, Stop

_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Remove escape sequences, control characters and what UTF-8 cannot hold."""
    return _CONTROLS.sub("", text)


def clip(text: str, limit: int) -> str:
    """Cut text to about `limit` characters, keeping both ends, as either may explain an error."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"


def one_line(text: str, limit: int = 200) -> str:
    return clip(" ".join(text.split()), limit)


def last_line(text: str) -> str:
    """Return the last line that is not blank."""
    return text.strip().rpartition("\n")[2]


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.7g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join names with commas, and count those that do not fit."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(one_line(name, 120) for name in names[:most]) + more


def vector(metrics: Mapping[str, float], limit: int | None = None) -> str:
    shown = [f"{one_line(name, 40)}={number(value)}" for name, value in metrics.items()][:limit]
    return " ".join(shown) + (" …" if len(shown) < len(metrics) else "")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.3g}s"


def dollars(usd: float, unpriced: int) -> str:
    if not unpriced:
        return f"${usd:.2f}"
    return f"${usd:.2f} and an unknown amount" if usd else "price unknown"


STOPS: dict[Stop, str] = {
    "better": "it was clearly better",
    "worse": "it was clearly worse",
    "no_gain": "more pairs were unlikely to show a gain",
    "limit": "the limit was reached with no clear difference",
}


def change(gain: Gain) -> str:
    """Return a change of the score with its interval, such as `-25.0% (-27.1% to -22.9%)`."""
    figure, *ends = (gain.difference if gain.ratio is None else gain.ratio, gain.low, gain.high)
    texts = [
        f"{value:+.3g}" if gain.ratio is None else f"{value - 1:+.1%}"
        for value in (figure, *ends)
        if value is not None
    ]
    return texts[0] + (f" ({texts[1]} to {texts[2]})" if texts[1:] else "")


def difference(ours: float, theirs: float, interval: Interval | None = None) -> str:
    """Return the change from one figure to another, as `change` words it."""
    duel = Duel("", 1, ours - theirs, False, theirs, interval=interval)
    return change(Gain.of([duel], "maximize"))


def metric_changes(duel: Duel) -> dict[str, str]:
    """Return the change of each metric that both sides of a duel have."""
    return {
        name: difference(ours, duel.rival_metrics[name], duel.metric_intervals.get(name))
        for name, ours in duel.metrics.items()
        if name in duel.rival_metrics
    }


def comparison_lines(score: Score) -> str:
    """Return a trial's comparison with the champion, as `avo evaluate --compare` prints it."""
    if not score.duels:
        return score_lines(score)
    duel = score.duels[-1]
    if duel.rival_primary is None:
        return f"{score_lines(score)}\nThe champion failed when it was scored beside this."
    changes = metric_changes(duel)
    moved = difference(score.primary or 0.0, duel.rival_primary, duel.interval)
    verdict = "better" if duel.gain > 0 else "worse" if duel.gain else "the same"
    verdict += " on average" * (duel.stop == "limit" and bool(duel.gain))
    width = max(map(len, changes), default=0)
    lines = [
        f"correct, score {number(score.primary)} beside the champion's "
        f"{number(duel.rival_primary)}: {moved}, {verdict}",
        *(f"  {name:<{width}}  {text}" for name, text in changes.items()),
    ]
    if duel.stop:
        lines.append(f"Intervals are 95%. It stopped after {duel.pairs} pairs: {STOPS[duel.stop]}.")
    return "\n".join(lines)


def score_lines(score: Score) -> str:
    """Return an evaluation as `avo evaluate` and `avo-eval` print it."""
    if score.correct:
        width = max(map(len, score.metrics), default=0)
        short = f", short of the threshold of the stage {score.stage}" if score.stage else ""
        mean = f", the mean of {score.samples} runs" if score.samples > 1 else ""
        lines = [f"correct, score {number(score.primary)}{mean}{short}"]
        lines += [f"  {name:<{width}}  {number(value)}" for name, value in score.metrics.items()]
    else:
        lines = [f"{'error' if score.failure == 'evaluator' else 'incorrect'}: {score.error}"]
    lines += [f"  with {counted(score.model_calls, 'model call')}"] if score.model_calls else []
    label = "From one of the runs: " if score.samples > 1 and score.notes else ""
    return "\n".join([*lines, label + score.notes]).rstrip()
