"""Text from users, agents and evaluators, made fit for records and terminals."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from avo_ray.records import Score

SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.I
)
_SHORTEST_SECRET = 8
_KEY = r"(?<![A-Za-z0-9])sk-(?:ant|proj)-[A-Za-z0-9_-]{20,}"
"""A login that a client keeps in a file is in no variable, but has this shape."""
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Without escape sequences, control characters and what UTF-8 cannot hold."""
    return _CONTROLS.sub("", text)


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters, from both ends: errors are explained at either."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"


def one_line(text: str, limit: int = 200) -> str:
    return clip(" ".join(text.split()), limit)


def last_line(text: str) -> str:
    """The last that is not blank."""
    return text.strip().rpartition("\n")[2]


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.7g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def vector(metrics: Mapping[str, float], limit: int | None = None) -> str:
    shown = [f"{one_line(name, 40)}={number(value)}" for name, value in metrics.items()][:limit]
    return " ".join(shown) + (" …" if len(shown) < len(metrics) else "")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.3g}s"


def secrets(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that hold a secret, going by their names."""
    return {
        name: value
        for name, value in environ.items()
        if SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    }


class Scrubber:
    """Replaces this machine's paths and secrets with labels. `places` adds paths."""

    def __init__(
        self, places: Mapping[Path, str], environ: Mapping[str, str] | None = None
    ) -> None:
        environ = os.environ if environ is None else environ
        everywhere = {
            Path(environ.get("HOME", "/")): "~",
            Path(sys.base_prefix): "<python>",
            Path(sys.prefix): "<python>",
            Path(__file__).parent: "<avo_ray>",
            **places,
        }
        self._paths = {
            str(form): label
            for path, label in everywhere.items()
            for form in (path, path.resolve())
            if len(form.parts) > 1
        }
        longest_first = sorted(self._paths, key=len, reverse=True)
        self._pattern = re.compile(
            rf"(?<![\w.])({'|'.join(map(re.escape, longest_first))})(?![\w-])"
        )
        self._secrets = {value: name for name, value in secrets(environ).items()}

    def conceal(self, name: str, secret: str) -> None:
        if len(secret) >= _SHORTEST_SECRET:
            self._secrets[secret] = name

    def __call__(self, text: str) -> str:
        text = printable(text)
        for value in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(value, f"<{self._secrets[value]}>")
        text = re.sub(_KEY, "<key>", text)
        return self._pattern.sub(lambda match: self._paths[match[0]], text)

    def secrets_in(self, data: bytes) -> dict[bytes, str]:
        """The secrets that `data` holds, each with its name."""
        shaped = re.findall(_KEY.encode(), data) if b"sk-" in data else []
        named = {os.fsencode(value): name for value, name in self._secrets.items()}
        return dict.fromkeys(shaped, "an API key") | {v: n for v, n in named.items() if v in data}

    def without_secrets(self, data: bytes) -> bytes:
        for secret, name in self.secrets_in(data).items():
            data = data.replace(secret, f"<{name}>".encode())
        return data


def dollars(usd: float, unpriced: int) -> str:
    if not unpriced:
        return f"${usd:.2f}"
    return f"${usd:.2f} and an unknown amount" if usd else "price unknown"


def score_lines(score: Score) -> str:
    """An evaluation, as `avo evaluate` and `avo-eval` print it."""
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
