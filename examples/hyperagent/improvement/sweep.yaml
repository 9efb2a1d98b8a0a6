base:
  target: hyperagent
  target_params:
    domains: clinc
    sample: 2
    train: 24
    val: 48
    test: 150
    parallel: 1
  gateway:
    kind: openai
    base_url: http://127.0.0.1:8080/v1
    model: SmolLM2-360M-Instruct
    price: 0
    max_tokens: 16
    extra_body:
      temperature: 0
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
  budget:
    steps: 3
seeds: 3
improvement: true
arms:
  seed_meta: {}
  evolved_meta:
    operator:
      frozen_from: ../best
