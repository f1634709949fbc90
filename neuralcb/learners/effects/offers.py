"""Which logged action speaks for each offer of a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoder
from neuralcb.learners.networks.network import Floats
from neuralcb.records.values import Offer


class Offered(NamedTuple):
    """Each array has one entry for each offer."""

    places: NDArray[np.intp]  # among the logged actions; one past them for a new one
    witnesses: NDArray[np.intp]  # the actions whose records count as evidence: for a logged action, itself
    inputs: Floats  # its features, encoded
    anchors: Floats  # the nearest to those that its witness's records can speak for
    novelty: Floats  # how unlike the log those are


@dataclass(frozen=True, eq=False)
class LoggedActions:
    ids: list[str]
    encoder: Encoder  # of action features
    inputs: Floats  # (actions, columns): the latest features of each
    leeway: Floats  # (columns,): how far the log has seen each vary within one action

    @cached_property
    def _places(self) -> dict[str, int]:
        return {action: place for place, action in enumerate(self.ids)}

    def all(self) -> Offered:
        places = np.arange(len(self.ids))
        return Offered(places, places, self.inputs, self.inputs, np.zeros(len(places), np.float32))

    def offered(self, offers: Sequence[Offer]) -> Offered:
        unknown = len(self.ids)
        places = np.array([self._places.get(offer.id, unknown) for offer in offers], np.intp)
        witnesses, novelty = places.copy(), np.zeros(len(offers), np.float32)
        inputs = self.inputs[np.minimum(places, unknown - 1)]
        inputs[places == unknown] = 0
        anchors = inputs.copy()
        if described := [column for column, offer in enumerate(offers) if self._is_described(offer)]:
            encoded = self.encoder.encode([offers[column].features or {} for column in described], warn=False)
            inputs[described], novelty[described] = encoded.inputs, encoded.novelty
            # A new action borrows the evidence of the likest logged one.
            if new := [column for column in described if places[column] == unknown]:
                witnesses[new] = self._nearest(inputs[new])
            # It pays for the distance between them, and so does a logged one that has changed more than any ever did.
            known, leeway = self.inputs[witnesses[described]], self.leeway * (places[described, None] != unknown)
            anchors[described] = inputs[described].clip(known - leeway, known + leeway)
            novelty[described] += np.linalg.norm((inputs - anchors)[described], axis=1) / self._spread
        return Offered(places, witnesses, inputs, anchors, novelty)

    def are_blank(self, offers: Sequence[Offer]) -> list[bool]:
        """Whether nothing at all is known of each."""
        return [offer.id not in self._places and not self._is_described(offer) for offer in offers]

    def _is_described(self, offer: Offer) -> bool:
        return bool(offer.features and self.encoder.width)

    @cached_property
    def _spread(self) -> float:
        return float(np.sqrt(max(1.0, self.inputs.var(axis=0).sum())))

    def _nearest(self, new: Floats) -> NDArray[np.intp]:
        """The logged action that is nearest to each row."""
        half_squares = np.vecdot(self.inputs, self.inputs) / 2
        return np.array([(self.inputs @ inputs - half_squares).argmax() for inputs in new])
