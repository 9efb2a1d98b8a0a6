"""Adapts the engine's hints for an agent that has the MCP tools and maybe no `avo` command."""

import json
import re

from avo_ray.cli.session_text import Hints
from avo_ray.core.text import printable
from avo_ray.store.layout import RunFolder

TOOLS = Hints(prompt="avo_next_step", supervisor="avo_supervisor_brief", agent='(agent="{}")')

_EQUIVALENTS = {
    r"avo targets\b": "`avo targets` is avo_list_targets",
    r"avo init\b": "`avo init` is avo_init",
    r"avo apply\b": "`avo apply` is avo_apply",
    r"avo start\b": "`avo start` is avo_start_run",
    r"avo prompt\b": "`avo prompt` is avo_next_step",
    r"avo evaluate\b": "`avo evaluate` is avo_evaluate",
    r"avo submit\b": "`avo submit` is avo_submit",
    r"avo revert\b": "`avo revert` is avo_revert",
    r"avo search\b": "`avo search` is avo_search",
    r"avo request\b": "`avo request` is avo_next_request",
    r"avo answer\b": "`avo answer` is avo_answer",
    r"avo resume\b": "`avo resume` is for the user, in a terminal",
    r"avo status\b": "`avo status` is avo_status",
    r"avo lineage\b": "`avo lineage` is avo_lineage",
    r"avo supervisor\b(?! -m)": "`avo supervisor` is avo_supervisor_brief",
    r"avo supervisor -m\b": "`avo supervisor -m` is avo_record_supervisor",
    r"avo run\b": "`avo run` is for the user, in a terminal",
    r"-m TEXT\b": "-m is the argument `message`",
    r"--run\b": "--run is the argument `run`",
    r"--agent\b": "--agent is the argument `agent`",
    r"--island\b": "--island is the argument `island`",
    r"--target\b": "--target is avo_start_run's `target`",
    r"--out\b": "--out is avo_start_run's `out`",
    r"--resume\b": "--resume is avo_start_run's `resume`",
    r"--from\b": "--from is avo_start_run's `start_from`",
    r"--set\b": '--set key=value is avo_start_run\'s `settings`: {"key": value}',
}


def with_tool_hints(text: str) -> str:
    """Append the tool for each command named. The text may quote anyone, so it is not edited."""
    meant = [
        hint for pattern, hint in _EQUIVALENTS.items() if re.search(rf"(?<![\w-]){pattern}", text)
    ]
    return printable(f"{text.rstrip()}\n\n(With the tools: {'; '.join(meant)}.)" if meant else text)


def calls(folder: RunFolder, island: int | None, agent: str) -> dict[str, str]:
    """Return the calls that prompts suggest. They name the run, so they work on any server."""
    run = f"run={json.dumps(str(folder.root), ensure_ascii=False)}" + f', agent="{agent}"' * bool(
        agent
    )
    whose = run if island is None else f"{run}, island={island}"
    return {
        "evaluate": f"avo_evaluate({run})",
        "compare": f"avo_evaluate({run}, compare=true)",
        "profile": f"avo_evaluate({run}, profile=true)",
        "search": f'avo_search({run}, words="...")',
        "prompt": f"avo_next_step({run})",
        "revert": f"avo_revert({run})",
        "submit": f'avo_submit({run}, message="what you changed and why")',
        "supervisor": f"avo_supervisor_brief({whose})",
        "advise": f'avo_record_supervisor({whose}, message="1. ...")',
    }
