"""Trains as agent0's `train.py` does, but gives the executor the true answers of the kept tasks.

`agent0_runs.py --true-labels` lays this over the target as `train.py`, with the original beside it
as `majority_train.py`. The votes still choose the tasks and pay the curriculum.
"""

import runpy
from collections.abc import Sequence
from dataclasses import replace

import agent0_probe as chains
import turns
from lab import SelfPlay, Vote
from learner import Learner
from settings import ExecutorOptions

train_on_labels = turns._adpo


def train_on_true_labels(
    play: SelfPlay, learner: Learner, kept: Sequence[Vote], options: ExecutorOptions
) -> str:
    relabelled = [replace(vote, answer=str(chains.value(vote.task))) for vote in kept]
    return train_on_labels(play, learner, relabelled, options)


turns._adpo = train_on_true_labels
runpy.run_module("majority_train", run_name="__main__")
