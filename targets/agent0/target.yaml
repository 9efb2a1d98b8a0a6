name: agent0
description: A curriculum and a solver, two LoRA adapters that train each other with no labels.
private: [probes]
large: ["*.safetensors"]
weights: "{model}"
requires: {packages: [mlx, mlx_lm, math_verify, sacrebleu]}
sandbox: {gpu: true}
params:
  model: HuggingFaceTB/SmolLM2-135M-Instruct # on the Hub, or a folder's full path
  domain: arithmetic # names domains/NAME.yaml and probes/NAME/
  rank: 8
  layers: 8 # how many of the model's last blocks get LoRA
  temperature: 1
  votes: 10 # k: the executor's answers to a proposed task
  samples: 4 # its answers to each task of the probe, besides the greedy one
  proposals: 24 # the tasks that a curriculum is scored on
  batch: 640 # rollouts written at once
  repetition: templates # or authors, for whom other numbers make another task
  uncertainty: answered # or authors, for whom a missing answer is a dissenting one
evaluate:
  command: "{python} {target}/eval.py {role} {params}"
  timeout: 12h
roles:
  curriculum:
    train:
      command: "{python} {target}/train.py {role} {params} {options}"
      options:
        updates: 3
        tasks: 16 # in each update
        minibatches: 2
        microbatch: 32
        learning_rate: 1.0e-4
        kl: 0.01
    agent: {goal: Pose varied tasks on which the executor's answers are evenly split.}
  executor:
    splits: [val, test]
    reads_peers: false
    train:
      command: "{python} {target}/train.py {role} {params} {options}"
      options:
        method: adpo # or supervised
        adpo: authors # or squared
        labelled: "" # for supervised: a file under labelled/
        pool: 48
        band: [0.3, 0.8]
        updates: 4
        tasks: 8
        rollouts: 8 # of each task
        minibatches: 2
        microbatch: 32
        learning_rate: 2.0e-4
        kl: 0.01
    agent: {goal: Solve the probe's tasks without having seen them.}
