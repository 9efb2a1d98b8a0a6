# Aider's Polyglot benchmark. Its exercises and their tests are by Exercism's contributors.
loader: polyglot
exercises: polyglot-benchmark
timeout: 60 # seconds, for each compiler and each run of tests
skip: [
  # These need a library beyond the standard one.
  cpp/gigasecond, cpp/meetup, java/hangman, java/rest-api, rust/gigasecond, rust/grep,
  # These ask for a refactoring, and pass unchanged.
  go/ledger, go/markdown, java/ledger, java/tree-building, javascript/ledger,
  # This one has no tests.
  go/counter,
]
instructions: >-
  Solve the programming exercise, so that its hidden tests pass. Keep the names and signatures in the
  files, and use only the language's standard library. For each file that you change, answer with
  its name on a line, and then the whole new file in a fenced code block.
