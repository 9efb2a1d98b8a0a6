# Chains of operations in words, for very small models. A task's level is its number of operations.
# The examples have one or two, and the probe goes up to six.
curriculum:
  messages:
    - {role: system, content: You set sums.}
    - {role: user, content: "List sums with plus, minus and times."}
  begin: |-
    What is 17 plus 4?
    What is 8 times 6 minus 5?
    What is 31 minus 9?
    What is 5 plus 12 times 3?
    What is
  stop: '(?<![0-9 ])(?<!plus)(?<!minus)(?<!times)\Z' # at the first token that is no part of a chain
  task: '(What is [0-9]{1,3}( (plus|minus|times) [0-9]{1,3})+\?)\s*\Z'
  max_tokens: 32
executor:
  messages:
    - {role: system, content: Use Python.}
    - {role: user, content: "What is 8 times 6 minus 5?"}
    - {role: assistant, content: "```python\nprint(8 * 6 - 5)\n```\n```output\n43\n```\n\\boxed{43}"}
    - {role: user, content: "{task}"}
  begin: "```python\nprint(" # so that learning to call the tool is no part of the gain
  # It may write one line of code, and then only a box.
  stop: '\}|\n[^`]*\n[^`]|^(?!```python\nprint|\\(box(ed(\{-?[0-9]*)?)?)?\Z)'
  max_tokens: 40
answer: '-?[0-9]+'
