"""All that the learner knows between runs. A model is made from it, and an update continues it."""

from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np
from safetensors import SafetensorError

from neuralcb.features.encoder import Encoder
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.learners.effects.body import Body
from neuralcb.learners.effects.examples import Examples, Reader
from neuralcb.learners.effects.last_layer import LastLayer, effective_dimension
from neuralcb.learners.effects.offers import LoggedActions
from neuralcb.learners.effects.penalty import Penalty
from neuralcb.learners.effects.profile import LogProfile
from neuralcb.learners.effects.regression import Readings, Regression
from neuralcb.learners.effects.scorer import EffectScorer, Estimator
from neuralcb.learners.effects.sums import Sums
from neuralcb.learners.learner import Diverged, OutdatedCheckpoint
from neuralcb.learners.packing import nested, nested_under, pack, unpack
from neuralcb.learners.reward_scale import RewardScale
from neuralcb.learners.reward_tails import RewardTails

VERSION = "effects-2"


@dataclass(frozen=True)
class Knowledge:
    """`bodies` and `sums` are those of the served model, and then those of each fold's twin, if it has twins."""

    profile: LogProfile
    reader: Reader
    regression: Regression
    bodies: list[Body]
    sums: list[Sums]

    @property
    def worth(self) -> float:
        """How many records it has taken in, with their weights and discounts."""
        return float(self.sums[0].evidence.sum())

    def add(self, examples: Examples, after_the_fit: bool) -> None:
        twins = self.bodies[1:]
        classes = len(twins[0].logger.forms) if after_the_fit else self.regression.controlled_classes
        readings = Readings.of(examples, twins, classes)
        rows = self.regression.rows(examples, readings)
        for left_out, sums in enumerate(self.sums, -1):
            sums.add(examples, readings, rows, left_out)
            if after_the_fit:
                sums.add_surprises(examples, readings, rows, left_out, twins[0])

    def model(self, beta: float) -> EffectScorer:
        if not all(np.isfinite(sums.grams).all() for sums in self.sums):
            raise Diverged
        actions, tails = list(self.reader.actions), self.profile.rewards
        availability = np.append(self.profile.times_eligible(actions).clip(min=1) / tails.records, 1)
        estimator, *twins = (
            self._estimator(body, sums, beta) for body, sums in zip(self.bodies, self.sums, strict=False)
        )
        inputs, leeway = self.reader.latest_action_inputs(), np.array(self.regression.leeway, np.float32)
        return EffectScorer(
            encoder=self.reader.encoder,
            logged_actions=LoggedActions(actions, self.reader.action_encoder, inputs, leeway),
            availability=availability.astype(np.float32),
            scale=self.reader.scale,
            reward_range=tails.range,
            noise=self.regression.noise,
            effective_dimension=effective_dimension(self.sums[0]),
            estimator=estimator,
            twin_estimators=twins,
        )

    def _estimator(self, body: Body, sums: Sums, beta: float) -> Estimator:
        last_layer = LastLayer.of(sums, self.regression)
        return Estimator(body, sums.basis, last_layer, Penalty.suiting(last_layer, self.regression, beta))

    def to_bytes(self) -> bytes:
        description = {
            "version": VERSION,
            "contexts": self.profile.contexts.to_json(),
            "action_features": self.profile.action_features.to_json(),
            "unrestricted": self.profile.unrestricted,
            "offered": dict(self.profile.offered),
            "rewards": self.profile.rewards.to_json(),
            "rows": self.profile.rows,
            "encoder": self.reader.encoder.to_json(),
            "action_encoder": self.reader.action_encoder.to_json(),
            "actions": list(self.reader.actions),
            "watched": list(self.reader.watched),
            "scale": asdict(self.reader.scale),
            "regression": self.regression.to_json(),
        }
        arrays = nested("bodies", [body.to_arrays() for body in self.bodies])
        return pack(description, arrays | nested("sums", [sums.to_arrays() for sums in self.sums]))

    @classmethod
    def from_bytes(cls, content: bytes) -> "Knowledge":
        try:
            stored, arrays = unpack(content)
        except (SafetensorError, KeyError, ValueError) as error:
            raise OutdatedCheckpoint("The checkpoint cannot be read.") from error
        if stored.get("version") != VERSION:
            raise OutdatedCheckpoint("Another version of the learner wrote the checkpoint.")
        return cls(
            LogProfile(
                FeatureStatistics.from_json(stored["contexts"]),
                FeatureStatistics.from_json(stored["action_features"]),
                stored["unrestricted"],
                Counter(stored["offered"]),
                RewardTails.from_json(stored["rewards"]),
                stored["rows"],
            ),
            Reader(
                Encoder.from_json(stored["encoder"]),
                Encoder.from_json(stored["action_encoder"]),
                dict.fromkeys(stored["actions"]),
                RewardScale(**stored["scale"]),
                stored["watched"],
            ),
            Regression.from_json(stored["regression"]),
            list(map(Body.from_arrays, nested_under("bodies", arrays))),
            list(map(Sums.from_arrays, nested_under("sums", arrays))),
        )
