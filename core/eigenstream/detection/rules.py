"""The operator's rules for single features."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.part import Flags
from eigenstream.detection.settings import FeatureRule, Settings
from eigenstream.formats.samples.conventions import is_cache

_NO_RULE = FeatureRule.model_validate({})
_NEVER_AT_FAULT = FeatureRule.model_validate({"min_deviation": 1e200})
_SIGNS = {"both": 0.0, "up": 1.0, "down": -1.0}


def rule_for(feature: str, settings: Settings) -> FeatureRule:
    """The rule with this name, or else the one with the longest pattern that matches."""
    rules = settings.feature_rules
    if feature in rules:
        return rules[feature]
    patterns = [pattern for pattern in rules if "*" in pattern and _matches(feature, pattern)]
    if patterns:
        return rules[max(sorted(patterns), key=len)]
    return _NEVER_AT_FAULT if is_cache(feature) else _NO_RULE


def _matches(feature: str, pattern: str) -> bool:
    """Only `*` is special, as brackets are common in names."""
    return fnmatchcase(feature, pattern.replace("[", "[[]").replace("?", "[?]"))


@lru_cache(64)
def _has_cache(features: tuple[str, ...]) -> bool:
    return any(map(is_cache, features))


class Tolerances(NamedTuple):
    """Each feature's smallest deviation that counts, and the sign that it must have, or 0 for either."""

    smallest: Floats
    sign: Floats

    @classmethod
    def of(cls, features: tuple[str, ...], settings: Settings) -> Self | None:
        """None if every deviation counts."""
        if not settings.feature_rules and not _has_cache(features):
            return None
        rules = [rule_for(feature, settings) for feature in features]
        smallest = np.array([rule.min_deviation for rule in rules])
        sign = np.array([_SIGNS[rule.direction] for rule in rules])
        return cls(smallest, sign) if smallest.any() or sign.any() else None

    def excuse(self, deviations: Floats) -> Flags:
        return (np.abs(deviations) < self.smallest) | (deviations * self.sign < 0)
