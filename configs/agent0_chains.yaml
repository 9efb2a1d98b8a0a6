# Two rounds on chains of operations, whose probe is graded in six levels. Needs the extra `train`.
target: agent0
target_params: {domain: chains, temperature: 0.8, votes: 6, samples: 2, proposals: 12}
islands:
  turns: 1
  each:
    - operator: {kind: train, updates: 3, tasks: 24, learning_rate: 3.0e-4, kl: 0}
    # Below a share of 0.6, about half of the majority's labels are wrong.
    - operator: {kind: train, pool: 40, band: [0.6, 0.9], updates: 3, rollouts: 6, kl: 0}
population: {kind: archive, select: latest}
budget: {steps: 4}
