"""All that a worker needs of a run, besides its islands."""

from dataclasses import dataclass
from pathlib import Path

from avo_ray.config.parts import GatewayPart
from avo_ray.sandbox import Mode
from avo_ray.store.files import Files


@dataclass(frozen=True)
class Kit:
    target: Files
    sandbox: Mode
    hidden: tuple[Path, ...]
    """What operators may not read: the run folder, and other copies of private paths."""
    shown: tuple[Path, ...] = ()
    """What they may read even so: this machine's copy of the user's own scripts."""
    gateway: GatewayPart | None = None
    roles: int = 1
    peers: bool = False
    ballots: bool = False
    """Whether any island's selector evolves. Without these two, no island is asked about them."""
