"""Makes a child: a model edits the current folder, this file included, with a shell and an editor.

The brief is on stdin. The last line printed is the step's summary.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from avo_ray.evalkit import model

TOOLS = """\
To use a tool, end your reply with one call, and wait for its result:

<tool>{"name": "shell", "command": "cat task_agent.py"}</tool>
<tool>{"name": "edit", "path": "a.py", "old": "text that occurs once", "new": "new text"}</tool>

With an empty "old", edit writes the whole file. A reply with no call ends your work."""
SHOWN = 40_000
CALLS = 8
MISSES = "echo Recent train misses:; grep -H 'credit.: 0.0' $(ls -dt .avo/evaluations/*/*.jsonl | head -4) /dev/null"
ADVICE = (
    'You have 8 replies in all, so edit and run avo-eval in one call. A trial takes minutes and '
    'is noisy: prefer changes with a general reason. Keep the task prompt prefix fixed, and '
    'invent any examples. Train is saturated: python3 loo.py checks retrieval with no model. If your parent is not the champion, git diff it first. Write notes before your last reply. The current files follow.'
)


def shell(command: str) -> str:
    done = subprocess.run(["sh", "-c", command], capture_output=True, input=b"", check=False)
    return f"{(done.stdout + done.stderr).decode(errors='replace')}\n(status {done.returncode})"


def edit(path: str, new: str, old: str = "") -> str:
    file = Path(path)
    if old and (count := file.read_text().count(old)) != 1:
        return f"The old text occurs {count} times, so nothing was changed."
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(file.read_text().replace(old, new) if old else new)
    return "Done."


def use(call: str) -> str:
    try:
        arguments = json.loads(call, strict=False)
        name = arguments.pop("name")
        if name not in ("shell", "edit"):
            return f"There is no tool {name}."
        return shell(**arguments) if name == "shell" else edit(**arguments)
    except (ValueError, TypeError, LookupError, AttributeError, OSError) as error:
        return f"The call failed: {error!r}"


def improve(brief: str) -> str:
    left = os.environ.get("AVO_STEPS_LEFT") or "no limit"
    files = shell("tail -n +1 task_agent.py examples.py recall.py focus.py meta_agent.py .avo/kb/interfaces.md")[:SHOWN]
    files += shell(MISSES)[:4000]
    brief = f"{brief}\n\n{ADVICE}\n\n{files}"
    messages = [{"role": "user", "content": f"{brief}\n\nSteps left: {left}.\n\n{TOOLS}"}]
    while True:
        try:
            reply = model.ask(messages)
        except model.ModelError as error:
            if len(messages) == 1:
                raise
            return f"(cut short: {error})"
        if not (call := re.search(r"<tool>(.*?)</tool>", reply, re.S)):
            return reply
        said, result = reply[: call.end()], use(call[1])[-SHOWN:]
        result += f"\nReplies left: {CALLS - (len(messages) + 1) // 2}."
        print(f"[model] {said}\n[result] {result}")
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": result}]


if __name__ == "__main__":
    print(improve(sys.stdin.read()))
