"""Answers one problem, or gives the next action of an episode."""

from avo_ray.evalkit import model


def solve(task: dict[str, str]) -> str:
    """`task` has a domain's name, its instructions and an input."""
    prompt = f"{task['instructions']}\n\n{task['input']}"
    if "code block" in task["instructions"]:
        return model.ask(prompt)
    return model.ask(f"{prompt}\n\nPut your answer on the last line.").strip().rpartition("\n")[2]
