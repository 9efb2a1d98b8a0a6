name: hyperagent
description: A task agent that solves problems with a model, and the meta agent that improves both.
seed: seed
knowledge_base: kb
entrypoint: task_agent.py
private: [domains]
splits: [train, val, test]
artifacts: true
sandbox: {model_calls: 20000}
params:
  domains: countdown,babyai # folders under domains/
  languages: all # of the domain polyglot, or some of them, as in python,go
  optimize: agent # or ensemble, or both
  sample: 10 # this and the next three are problems in each domain
  train: 40
  val: 40
  test: 100
  parallel: 4 # copies of the task agent that work at once
stages:
  - name: imports
    command: "{python} {target}/imports.py {workdir}"
    timeout: 2m
  - name: sample
    command: >-
      {python} {target}/eval.py --workdir {workdir} --domains={domains} --optimize={optimize}
      --languages={languages} --parallel={parallel} --sample={sample}
    threshold: 1 # its score is the share of the domains that pass their own thresholds
    timeout: 1h
evaluate:
  command: >-
    {python} {target}/eval.py --workdir {workdir} --domains={domains} --optimize={optimize}
    --languages={languages} --parallel={parallel} --split={split}
    --train={train} --val={val} --test={test}
  timeout: 8h
agent:
  goal: |
    Make this program solve more problems, and make it better at improving itself. You may change
    any file, and add more.

    - `task_agent.py` has `solve(task)`, which answers one problem with a model's help.
    - `ensemble.py` has `combine(task, votes)`, which picks an answer from those of several versions.
    - `meta_agent.py` makes this version's children, where the run's operator is `self`. What you
      teach it is inherited.
    - `select_parent.py` picks the next parent, where the run's selector is `self`.

    A problem earns a credit from 0 to 1, and the score is the mean over the domains. The evaluator's
    notes say whether the agent's, the ensemble's or both count. A small sample comes first, and every
    domain must pass its threshold there. All four files must still import.

    The model is reached only by `avo_ray.evalkit.model.ask`, and its calls are counted and reported.
    The aim is a better way to use the model, not a solver that does without it.
