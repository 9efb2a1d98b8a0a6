"""Answers are the same if they differ only in case and spacing."""


def same(label: str, answer: str) -> bool:
    return label.casefold().split() == answer.casefold().split()
