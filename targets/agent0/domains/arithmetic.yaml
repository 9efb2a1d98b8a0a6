# For very small models, which follow examples and not instructions.
curriculum:
  messages:
    - {role: system, content: You set sums.}
    - {role: user, content: Ask one.}
    - {role: assistant, content: "What is 7 + 5?"}
    - {role: user, content: Ask one.}
    - {role: assistant, content: "What is 34 * 6?"}
    - {role: user, content: Ask one.}
  begin: What is
  stop: '[?\n]'
  task: '^(What is [^?\n]*\d[^\d.,?\n]+\d[^?\n]*\?)' # it must have two numbers
  max_tokens: 20
executor:
  messages:
    - {role: system, content: Answer in a box.}
    - {role: user, content: "What is 7 + 5?"}
    - {role: assistant, content: '\boxed{12}'}
    - {role: user, content: "What is 8 * 6?"}
    - {role: assistant, content: "```python\nprint(8 * 6)\n```\n```output\n48\n```\n\\boxed{48}"}
    - {role: user, content: "{task}"}
  stop: '\\boxed\{.*\}'
  max_tokens: 40
answer: '-?([0-9]+|[0-9]{1,3}(,[0-9]{3})+)(\.[0-9]+)?'
