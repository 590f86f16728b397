"""Tells which task is which after a model has rewritten the list of their names."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import NamedTuple

_LEAST_SIMILARITY = 0.6
_FILLER = frozenset("a an and for in of on the to with".split())


class Match(NamedTuple):
    old_index: int
    # 1 for the same words. Anything less is a guess.
    confidence: float


def _normal(name: str) -> str:
    # BabyAGI strips punctuation without leaving a space, and models number their lists.
    return " ".join(re.sub(r"[^\w\s]", "", re.sub(r"^\s*(\d+|#)[.)]\s", "", name)).casefold().split())


def _stems(name: str) -> list[str]:
    words = [word for word in _normal(name).split() if word not in _FILLER]
    # Scripts without spaces are compared by character.
    return [word[:5] for word in words] if len(words) != 1 or words[0].isascii() else list(words[0])


def _similarity(old: list[str], new: list[str]) -> float:
    shared = len(set(old) & set(new))
    old_numbers, new_numbers = (set(filter(str.isdigit, words)) for words in (old, new))
    # Chapter 2 is no rewording of chapter 1.
    if not shared or (old_numbers and new_numbers and old_numbers != new_numbers):
        return 0.0
    score = 2 * shared / (len(set(old)) + len(set(new)))
    # Word order only breaks ties, since rewording moves words about.
    return score * (0.98 + SequenceMatcher(None, old, new).ratio() / 100) if score >= _LEAST_SIMILARITY else 0.0


def match_names(old: list[str], new: list[str]) -> dict[int, Match]:
    """For each index of `new` that continues a task, that task. Each task is continued at most once."""
    matches: dict[int, Match] = {}
    free = set(range(len(old)))
    keys: list[Callable[[str], str]] = [str, _normal]
    for key in keys:
        waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        for index in sorted(free):
            waiting[key(old[index])].append(index)
        for index, name in enumerate(new):
            if index not in matches and (same := waiting.get(key(name))):
                matches[index] = Match(same[0], 1.0)
                free.remove(same.popleft())
    old_stems = {index: _stems(old[index]) for index in free}
    new_stems = {index: _stems(name) for index, name in enumerate(new) if index not in matches}
    scores = [
        (-score, old_index, new_index)
        for old_index, before in old_stems.items()
        for new_index, after in new_stems.items()
        if (score := _similarity(before, after))
    ]
    for score, old_index, new_index in sorted(scores):
        if old_index in free and new_index not in matches:
            matches[new_index] = Match(old_index, round(-score, 2))
            free.remove(old_index)
    return matches
