"""Simulates the robot of robot.xml, and trains a linear policy for it by random search.

The search is that of Mania, Guy and Recht, "Simple random search provides a competitive approach to
reinforcement learning" (2018), with fixed scales for the observations.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
States = dict[str, Array]
"""Each array is indexed by episode and then by step. DESCRIPTION gives the keys."""

STEPS, STEP_SECONDS = 100, 0.04
DESCRIPTION = f"""\
The robot moves in a vertical plane. Its torso is 0.6 m long. At each end is a leg, with a hip \
and a knee. It starts at rest, standing with bent legs and its torso 0.3 m above the ground. An \
episode has {STEPS} steps of {STEP_SECONDS} s, and never ends early.

The policy is linear in the joints, the torso's motion and a 2 Hz clock. Random search trains it \
to raise the sum of reward(state) over an episode. The reward must be a finite number. `state` \
is a dict that describes the robot after a step, in metres, seconds and radians:

time: since the episode began
x, forward_speed: the torso's distance forward from the start, and its speed that way
height, upward_speed: the height of the torso's centre, and its speed upwards
pitch, pitch_speed: the torso's tilt, which is 0 when level and positive nose down, and its rate
joint_angles, joint_speeds: lists for the front hip, front knee, back hip and back knee
action: a list of the angles that the policy asked of those joints, each from -1 to 1
contacts: how many points of the robot touch the ground"""

_ROUNDS, _DIRECTIONS, _KEPT, _NOISE, _RATE = 25, 8, 4, 0.1, 0.07
_SCALES = np.array([3, 1, *[0.5] * 4, 0.3, 0.3, 0.1, *[0.02] * 4])
_POLICY = (4, len(_SCALES) + 3)
_CLOCK = 4 * np.pi


def train(returns: Callable[[States], Array], random: np.random.Generator) -> Array:
    """Return a policy that does well by `returns`, which gives each episode a number."""
    policy = np.zeros(_POLICY)
    for _ in range(_ROUNDS):
        directions = random.standard_normal((_DIRECTIONS, *_POLICY))
        tried = policy + _NOISE * np.concatenate([directions, -directions])
        earned = returns(simulate(tried, random)).reshape(2, -1)
        earned = earned / (np.abs(earned).max() or 1)  # so that huge rewards cannot overflow
        best = np.argsort(-earned.max(axis=0), kind="stable")[:_KEPT]
        if spread := earned[:, best].std():
            gains = (earned[0, best] - earned[1, best]) / spread
            policy = policy + _RATE * np.tensordot(gains, directions[best], 1) / _KEPT
    return policy


def simulate(policies: Array, random: np.random.Generator) -> States:
    """Run one episode for each policy, each from a slightly different start."""
    model = _model()
    worlds = [mujoco.MjData(model) for _ in policies]
    position, speed = np.zeros((2, len(worlds), STEPS + 1, model.nq))
    action, contacts = np.zeros((len(worlds), STEPS, model.nu)), np.zeros((len(worlds), STEPS))
    position[:, 0, 3:] = random.uniform(-0.02, 0.02, (len(worlds), model.nu))
    for world, start in zip(worlds, position[:, 0], strict=True):
        world.qpos = start
    substeps = round(STEP_SECONDS / model.opt.timestep)
    for step in range(STEPS):
        phase = _CLOCK * STEP_SECONDS * step
        clock = np.broadcast_to([np.sin(phase), np.cos(phase), 1], (len(worlds), 3))
        seen = np.hstack([np.hstack([position[:, step, 1:], speed[:, step]]) * _SCALES, clock])
        action[:, step] = np.einsum("eao,eo->ea", policies, seen).clip(-1, 1)
        for index, world in enumerate(worlds):
            world.ctrl = action[index, step]
            mujoco.mj_step(model, world, substeps)
            position[index, step + 1], speed[index, step + 1] = world.qpos, world.qvel
            contacts[index, step] = world.ncon
    position, speed = position[:, 1:], speed[:, 1:]
    return {
        "time": np.broadcast_to(np.arange(1.0, STEPS + 1) * STEP_SECONDS, contacts.shape),
        "x": position[..., 0],
        "height": position[..., 1] + model.body_pos[1, 2],
        "pitch": position[..., 2],
        "joint_angles": position[..., 3:],
        "forward_speed": speed[..., 0],
        "upward_speed": speed[..., 1],
        "pitch_speed": speed[..., 2],
        "joint_speeds": speed[..., 3:],
        "action": action,
        "contacts": contacts,
    }


@cache
def _model() -> Any:
    return mujoco.MjModel.from_xml_string(Path(__file__).with_name("robot.xml").read_text())
