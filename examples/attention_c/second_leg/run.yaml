format: 1
target: attention_c
target_params: {}
seed: 0
operator:
  kind: mutate
population:
  kind: lineage
crossover: 0.0
islands:
  count: 1
  topology: ring
  migrate_every: 10
  wait: true
  each: []
workers: null
in_flight: null
budget:
  steps: 2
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
