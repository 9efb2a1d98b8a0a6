format: 1
target: attention_c
target_params:
  threads: '1'
  clock: cpu
target_files: null
seed: 0
operator:
  kind: mutate
population:
  kind: lineage
gateway: null
peers: 0
crossover: 0.0
islands:
  count: 1
  topology: ring
  migrate_every: 10
  wait: true
  turns: 0
  share_notes: false
  each: []
workers: null
in_flight: null
budget:
  steps: 1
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
