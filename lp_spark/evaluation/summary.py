"""How measures were evaluated: as facts for programs, and in plain words."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ProtocolSummary:
    headline: str = ""
    """The figure that decides between measures."""
    chance: float = 0.0
    """What random guessing would score on it."""
    facts: dict[str, Any] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)

    def record(self, sentence: str, **facts: Any) -> None:
        self.record_if(True, sentence, **facts)

    def record_if(self, worth_saying: bool, sentence: str, **facts: Any) -> None:
        """The facts are kept either way, so that programs always find them."""
        if worth_saying:
            self.words.append(sentence)
        self.facts |= facts
