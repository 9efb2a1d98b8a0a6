"""train.py ROLE PARAMS OPTIONS: one turn, on the version in the current folder."""

import json
import os
import sys
from pathlib import Path

import lab
import turns
from inputs import BadInputError, checked
from settings import CurriculumOptions, ExecutorOptions, Params


def main(role: str, params: str, given: str) -> None:
    version, seed = Path.cwd(), int(os.environ["AVO_SEED"]) % 2**32
    kind = CurriculumOptions if role == "curriculum" else ExecutorOptions
    options = checked(kind, json.loads(given), f"the {role}'s operator.")
    with lab.opened(checked(Params, json.loads(params), "target_params."), seed) as at:
        if isinstance(options, CurriculumOptions):
            turn = turns.curriculum(at, version, options)
        else:
            turn = turns.executor(at, version, options)
        if turn.adapter:
            at.model.wear(turn.adapter)
            at.model.save(version)
    for warning in turn.warnings:
        print(f"warning: {warning}")
    print(turn.summary)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except BadInputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
