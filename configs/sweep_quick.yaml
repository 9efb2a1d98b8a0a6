# Three regimes on OneMax and NK, with no model: avo sweep sweep_quick
base:
  target: landscapes
  budget: {steps: 200}
seeds: 6
arms:
  lineage: {}
  islands: {islands: {count: 4}}
  control: {population: {kind: best_of_n}}
grid:
  target_params.variant: [onemax, nk]
