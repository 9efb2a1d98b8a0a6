loader: reward_design
seed: 141421356237309
tasks: 6 # in each split
instructions: >-
  Write a reward function for the robot. A policy will be trained on your reward, and then judged on
  the task itself. Answer with one fenced code block of Python that defines reward(state) and uses
  only the standard library.
