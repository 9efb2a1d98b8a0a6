# NOT RUN. Sized by arithmetic for a Mac with 32 GB: see docs/coevolution.md. Needs the extra `train`.
# It also needs your own labelled probe, which training never sees:
#   avo run agent0_mac --set target_files=DIR     # with DIR/probes/maths/val.jsonl and test.jsonl
target: agent0
target_params:
  model: mlx-community/Qwen3-4B-4bit
  domain: maths
  rank: 16
  layers: 16
  temperature: 0.8
  proposals: 16
  batch: 10
islands:
  turns: 2 # a step is saved whole, so two shorter ones lose less to a kill
  each:
    - operator: {kind: train, updates: 3, tasks: 16, microbatch: 2, learning_rate: 1.0e-5}
    - operator: {kind: train, pool: 100, updates: 6, tasks: 8, microbatch: 1, learning_rate: 1.0e-5}
      population: lineage # admits only an executor that holds its ground on val
population: {kind: archive, select: latest}
budget: {steps: 12}
