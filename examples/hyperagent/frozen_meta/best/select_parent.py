"""Reads the archive as JSON on stdin, and prints the id of the next parent."""

import json
import random
import sys
from typing import Any


def select_parent(members: list[dict[str, Any]], rng: random.Random) -> str:
    return str(rng.choice([member["id"] for member in members if member["valid"]]))


if __name__ == "__main__":
    archive = json.load(sys.stdin)
    print(select_parent(archive["members"], random.Random(archive["seed"])))
