loader: nethack
max_steps: 100
full_score: 200
seed: 173205080756887
instructions: >-
  You play NetHack as a Valkyrie, the @ on the map, with north at the top. Raise your score, S: go
  down the stairs, kill monsters and collect gold. Answer with your next action alone. To move or
  attack, answer north, south, east, west, northeast, northwest, southeast or southwest. To go on
  that way until something is near, put far- first, as in far-east. The other actions are down, up,
  wait, search, open, kick, pickup, eat, quaff, read, zap, throw, wield, wear and pray. When the game
  asks a question, answer with one letter, a direction or cancel.
