"""The operator's rules for single features."""

from fnmatch import fnmatchcase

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


class Rules:
    """The rule of each of these features, as arrays."""

    def __init__(self, features: tuple[str, ...], settings: Settings) -> None:
        self._made_for = features, settings
        rules = [rule_for(feature, settings) for feature in features]
        self.ignored = np.array([rule.ignore for rule in rules], bool)
        self.may_count = np.array([settings.detect_counters and rule.counter is None for rule in rules], bool)
        """Whether it is left to its readings to show that it is a counter."""
        self.counts = np.array([rule.counter is True for rule in rules], bool)
        self.smallest = np.array([rule.min_deviation for rule in rules])
        self._sign = np.array([_SIGNS[rule.direction] for rule in rules])
        self.excuses_some = bool(self.smallest.any() or self._sign.any())

    def are_for(self, features: tuple[str, ...], settings: Settings) -> bool:
        return self._made_for[0] is features and self._made_for[1] is settings

    def excuse(self, deviations: Floats) -> Flags:
        """Those that are too small to count, or on the side that does not."""
        excused: Flags = (np.abs(deviations) < self.smallest) | (deviations * self._sign < 0)
        return excused
