format: 1
target: agent0
target_params: {}
target_files: null
seed: 2
operator:
  kind: mutate
population:
  kind: archive
  select: latest
gateway: null
peers: 0
crossover: 0.0
islands:
  count: 2
  topology: ring
  migrate_every: 10
  wait: true
  turns: 1
  each:
  - population: null
    operator:
      kind: train
    goal: ''
  - population: null
    operator:
      kind: train
    goal: ''
workers: null
in_flight: null
budget:
  steps: 6
  time: null
  usd: null
  tokens: null
  evaluations: null
supervisor:
  enabled: true
  patience: 5
  repeats: 3
  expire: 10
sandbox: auto
placement:
  platform: []
  labels: {}
  wait: false
