"""The MCP server registers the tools, and turns their failures into messages for the agent."""

import inspect
import signal
from importlib import metadata
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import ToolAnnotations

from avo_ray.cli.mcp.hints import with_tool_hints
from avo_ray.cli.mcp.tools import Tools
from avo_ray.core.errors import AvoError, explained, suggestion

INSTRUCTIONS = """\
Evolves a program, with you as the variation operator. Begin with avo_start_run, or with \
avo_next_step if a run exists. Each step: read its prompt, edit the files in the run's work/ with \
your own tools, try them with avo_evaluate, then call avo_submit once. Go on until the budget is \
spent. When a supervisor is recommended, read avo_supervisor_brief and answer with \
avo_record_supervisor. When a tool answers "still running", make the same call again. Several \
agents can share a run: each gives its own `agent` name in every call."""

_READERS = (
    "avo_list_targets",
    "avo_next_step",
    "avo_next_request",
    "avo_search",
    "avo_status",
    "avo_lineage",
    "avo_supervisor_brief",
)


class Server(MCPServer[None]):
    def __init__(self, wait: float) -> None:
        version = metadata.version("avo-ray")
        super().__init__("avo", instructions=INSTRUCTIONS, version=version, log_level="WARNING")
        tools = Tools(wait)
        self._tools = {n: getattr(tools, n) for n in vars(Tools) if n.startswith("avo_")}
        for name, tool in self._tools.items():
            self.add_tool(
                tool,
                description=inspect.getdoc(tool),
                annotations=ToolAnnotations(read_only_hint=name in _READERS),
                structured_output=False,
            )

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        if name not in self._tools:
            raise ToolError(f"There is no tool {name}. {suggestion(name, self._tools)}")
        # The library drops an unknown argument, so a misspelt `run` would pick another run.
        known = inspect.signature(self._tools[name]).parameters
        if unknown := sorted(arguments.keys() - known.keys()):
            raise ToolError(f"{name} takes no '{unknown[0]}'. {suggestion(unknown[0], known)}")
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            return await super().call_tool(name, given, context)
        except UnexpectedToolError as wrapper:  # which hides the text of all but a ToolError
            try:
                with explained():
                    raise wrapper.__cause__ or wrapper from None
            except AvoError as error:
                raise ToolError(with_tool_hints(str(error))) from None
            except Exception as error:
                raise UnexpectedToolError(
                    f"{name} failed: {type(error).__name__}: {error}. Everything recorded so far "
                    "is safe. The server's log has the traceback."
                ) from error


def serve(wait: float) -> None:
    # A run survives any death of its writer, and an orderly exit would wait for a line on stdin.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    Server(wait).run()
