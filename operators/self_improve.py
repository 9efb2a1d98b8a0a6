"""With the `self` operator, a script in the parent makes the child, so that it evolves too."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import ClassVar

from avo_ray.config.fields import Duration, Settings
from avo_ray.config.parts import GatewayPart
from avo_ray.config.run import Budget, Positive
from avo_ray.core.errors import InputError
from avo_ray.core.records import Variation
from avo_ray.core.text import last_line
from avo_ray.llm.gateway import Gateway, GatewayModel
from avo_ray.operators.protocol import Workspace
from avo_ray.store.files import Files, snapshot

_FIELD = "operator.gateway"


class SelfImprove(Settings):
    runs_parent_code: ClassVar[bool] = True
    script: str = "meta_agent.py"
    frozen: bool = False
    """If it is True, every step runs the seed's copy of the script, which then does not evolve."""
    frozen_from: str | None = None
    """If it names a folder, every step runs the script from that program instead."""
    gateway: GatewayPart | None = None
    """It gives the script a model of its own. By default the script has the run's."""
    max_calls: Positive = 100
    timeout: Duration = 3600

    def check(self, seed: Files) -> None:
        if self.script not in seed and not self.frozen_from:
            raise InputError(
                f"operator.script: the program has no {self.script} for `self` to run. Add one to "
                "the seed, or choose another operator."
            )

    def check_machine(self, environ: Mapping[str, str]) -> None:
        if self.frozen_from and not Path(self.frozen_from, self.script).is_file():
            raise InputError(
                f"operator.frozen_from: {self.frozen_from} has no {self.script}. Name a folder "
                "that `avo export` wrote."
            )
        if self.gateway:
            GatewayModel(self.gateway, field=_FIELD).check_machine(environ)

    def announce(self, budget: Budget) -> str | None:
        return GatewayModel(self.gateway, field=_FIELD).announce(budget) if self.gateway else None

    def vary(self, workspace: Workspace) -> Variation:
        parent = workspace.parents[0]
        if self.frozen_from:
            files = snapshot(Path(self.frozen_from))
        else:
            files = workspace.seed_files() if self.frozen else parent
        left, gateway = workspace.steps_left(), self._gateway(workspace)
        env = {"AVO_STEPS_LEFT": "" if left is None else str(left)}
        with gateway or nullcontext():
            done = workspace.run_evolved(
                files,
                self.script,
                timeout=self.timeout,
                writable=workspace.state,
                env=env | (gateway.variables if gateway else {}),
            )
            workspace.log(done.stdout + done.stderr)
        summary = last_line(done.stdout)
        if done.problem is None:
            return Variation(summary)
        # A limit of ours is no fault of the parent's, so what the script left is judged.
        spent = workspace.meter.exhausted()
        if limit := (gateway and gateway.refused) or (spent and f"stopped by budget.{spent}"):
            return Variation(f"({limit})")
        if done.timed_out and snapshot(workspace.path, parent) != parent:
            return Variation(f"{summary} ({done.problem})")
        return Variation(error=f"{self.script} {done.problem}. {done.stderr.strip()[-1000:]}")

    def _gateway(self, workspace: Workspace) -> Gateway | None:
        if self.gateway:
            model = GatewayModel(self.gateway, field=_FIELD)
        elif workspace.gateway:  # whose caps are for an evaluation
            model = GatewayModel(
                workspace.gateway.model_copy(update={"max_calls": None, "max_usd": None})
            )
        else:
            return None
        folder, meter = workspace.state / "gateway", workspace.meter
        environ, session = workspace.environ, workspace.session_client()
        return Gateway(model, folder, self.max_calls, meter, environ, workspace.conceal, session)
