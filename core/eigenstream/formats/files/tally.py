"""Tells columns of text from columns of readings with a bad cell, by counting over all the files."""

from dataclasses import dataclass, field

from eigenstream.errors import InputError
from eigenstream.limits import MAX_FEATURES

_STRAY_NUMBERS = 0.05  # the share of numbers that a column of remarks may have


@dataclass
class Tally:
    numbers: int = 0
    words: int = 0
    texts: int = 0
    different_texts: set[str] = field(default_factory=set)
    first_error: InputError | None = None

    def add_texts(self, texts: list[str]) -> None:
        self.texts += len(texts)
        if len(self.different_texts) < MAX_FEATURES:
            self.different_texts.update(texts)

    @property
    def is_text(self) -> bool:
        return self.numbers < _STRAY_NUMBERS * self.texts and self.words < self.texts / _STRAY_NUMBERS

    @property
    def is_empty(self) -> bool:
        return not (self.numbers or self.words or self.texts)
