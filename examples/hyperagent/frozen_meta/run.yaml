format: 1
target: hyperagent
target_params:
  domains: banking,trec
  sample: '2'
  train: '16'
  val: '32'
  test: '100'
  parallel: '1'
target_files: null
seed: 0
operator:
  kind: self
  frozen: true
  gateway:
    kind: session
    model: claude
  max_calls: 8
population:
  kind: archive
  select: score_child_prop
  normalize: false
gateway:
  kind: openai
  max_calls: null
  parallel: 4
  patience: 600.0
  base_url: http://127.0.0.1:8080/v1
  model: SmolLM2-360M-Instruct
  price: 0
  max_tokens: 16
  extra_body:
    temperature: 0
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
workers: 2
in_flight: 2
budget:
  steps: 12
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
