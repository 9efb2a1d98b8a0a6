# IMO-GradingBench, by Thang Luong and others at Google DeepMind: "Towards Robust Mathematical
# Reasoning", EMNLP 2025. Its labels are the work of their human graders. The data is CC BY 4.0.
loader: table
file: gradingbench.csv
source: the folder imobench of https://github.com/google-deepmind/superhuman
input: [Problem, Solution, Grading guidelines, Response]
optional: [Grading guidelines, Response]
label: Reward
group: Problem ID
instructions: >-
  Grade the Response, which is an attempt at an olympiad Problem. The Solution is a right one, and
  the Grading guidelines say what earns part of the marks. Answer with one word alone: correct for a
  complete and rigorous proof, almost for one with only minor flaws, partial for substantial
  progress, or incorrect.
