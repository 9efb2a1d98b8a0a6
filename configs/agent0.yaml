# Three rounds on SmolLM2-135M-Instruct, in about half an hour of one core. Needs the extra `train`.
target: agent0
islands:
  turns: 1
  each:
    - operator: {kind: train} # the curriculum. With `updates: 0` it is frozen
    - operator: {kind: train} # the executor. With `population: lineage`, it must hold its ground
population: {kind: archive, select: latest} # admits every version, and trains the newest
budget: {steps: 6}
