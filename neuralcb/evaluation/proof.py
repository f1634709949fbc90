"""How much evidence `promotion: proven` asks of a model, given how often it has been asked before.

A fixed test that is asked after every run passes by luck sooner or later. So one error rate is shared out over all the
looks until a model goes live: first among rounds, then among the looks of a round. A round lasts until a quarter of
the log is new. Looking often therefore raises the bar only within a round, and rounds are few: a log that grows a
thousandfold has 25 at most.
"""

from dataclasses import dataclass

_FALSE_PROOF_CHANCE = 0.05
_NEW_SHARE = 0.25  # of the log, which begins a round


@dataclass(frozen=True)
class Looks:
    """Those taken since a model last went live."""

    rounds: int = 0
    in_round: int = 0
    round_sequence: int = 0  # the log's last sequence number when the round began

    def one_more(self, last_sequence: int, records: int) -> "Looks":
        """After a look at a log of this many records."""
        if not self.rounds or last_sequence - self.round_sequence >= _NEW_SHARE * records:
            return Looks(self.rounds + 1, 1, last_sequence)
        return Looks(self.rounds, self.in_round + 1, self.round_sequence)

    def proves(self, gain_p_value: float) -> bool:
        """Whether the latest look shows a gain. The shares add up to 1, so it holds however looks are related."""
        return gain_p_value < _FALSE_PROOF_CHANCE * _share(self.rounds) * _share(self.in_round)


def _share(number: int) -> float:
    return 1 / (number * (number + 1))
