format: 1
target: agent0
target_params:
  domain: chains
  temperature: '0.8'
  votes: '6'
  samples: '2'
  proposals: '12'
  model: HuggingFaceTB/SmolLM2-135M-Instruct
target_files: null
seed: 0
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
  share_notes: false
  each:
  - population: null
    operator:
      kind: train
      updates: 3
      tasks: 24
      learning_rate: 0.0003
      kl: 0
    goal: ''
  - population: null
    operator:
      kind: train
      pool: 40
      band:
      - 0.6
      - 0.9
      updates: 3
      rollouts: 6
      kl: 0
    goal: ''
workers: null
in_flight: null
budget:
  steps: 4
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
