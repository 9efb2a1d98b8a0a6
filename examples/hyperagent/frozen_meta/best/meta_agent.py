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
SHOWN = 20_000
CALLS = 8
ADVICE = (
    f'You have {CALLS} replies in all. Edit, run avo-eval and compare variants in one shell call. '
    'Only the first error of a trial is shown: raise one to see raw model replies. '
    'If train is saturated, invent hard problems, run them from a temporary wrapper of solve in one trial, and read the raw replies on the misses. Remove the wrapper after. '
    'Start from the champion (git checkout vN -- .). Old errors are in .avo/evaluations. The train set is small, so prefer general changes. Leave the best version in place.'
)


def clip(text: str) -> str:
    if len(text) <= SHOWN:
        return text
    return f'{text[: SHOWN // 2]} [... {len(text) - SHOWN} characters cut ...] {text[-SHOWN // 2 :]}'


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
    messages = [{"role": "user", "content": f"{brief}\n\nSteps left: {left}.\n\n{TOOLS}"}]
    context = clip(shell('tail -n +1 .avo/kb/*.md')) + clip(shell('cat task_agent.py'))
    messages[0]['content'] += (chr(10) * 2).join(['', ADVICE, context])
    while True:
        try:
            reply = model.ask(messages)
        except model.ModelError as error:
            if len(messages) == 1:
                raise
            return f"(cut short: {error})"
        if not (call := re.search(r"<tool>(.*?)</tool>", reply, re.S)):
            return reply
        said, result = reply[: call.end()], clip(use(call[1]))
        result += f' [Replies left: {CALLS - (len(messages) + 1) // 2}]'
        print(f"[model] {said}\n[result] {result}")
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": result}]


if __name__ == "__main__":
    print(improve(sys.stdin.read()))
