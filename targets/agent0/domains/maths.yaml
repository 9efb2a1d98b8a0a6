# Competition mathematics, for a model that follows instructions. It has no probe of its own: add
# probes/maths/val.jsonl and test.jsonl with target_files.
curriculum:
  messages:
    - role: system
      content: >-
        You write problems for a mathematics contest. Each is new, stands on its own, and has one
        short, exact answer. A strong student with a computer should find it hard.
    - role: user
      content: >-
        Write one problem, from any branch of mathematics. Put it between <question> and
        </question>, and leave out its solution.
  begin: <question>
  stop: </question>
  max_tokens: 400
  template: {enable_thinking: false}
executor:
  messages:
    - role: system
      content: >-
        Work the problem out step by step. To compute something, write a ```python block that prints
        it: the block is run, and what it printed follows in an ```output block. End with your
        answer in \boxed{}.
    - {role: user, content: "{task}"}
  max_tokens: 1024
  template: {enable_thinking: false}
