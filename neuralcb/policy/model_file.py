"""A model as bytes. What any release has written must load in every later one."""

import hashlib
from typing import Any

import orjson
from pydantic import BaseModel
from safetensors import SafetensorError

from neuralcb.answers import ModelReport
from neuralcb.errors import Invalid
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.format_1.scorer import EnsembleScorer
from neuralcb.learners.packing import pack, unpack
from neuralcb.learners.paper.scorer import PaperScorer
from neuralcb.learners.scorer import Arrays, Scorer
from neuralcb.policy.rules import Rule
from neuralcb.records.columns import Columns
from neuralcb.settings import Catalogue, PolicySettings

FORMAT = 2  # format 1 had no dates or words, and read money and percentages as text

_KINDS: dict[str, type[Scorer]] = {"effects": EffectScorer, "neuralcb": EnsembleScorer, "neuralcb_paper": PaperScorer}


class About(BaseModel):
    """What the service keeps beside a model, and a file that leaves the service has to carry itself."""

    report: ModelReport
    baseline_action: str | None
    baseline_rule: Rule | None = None
    actions: Catalogue | None = None
    version: int | None = None
    columns: Columns = Columns()
    fingerprint: str | None = None  # of the log that `fit` was given

    def settings(self) -> PolicySettings:
        """Those that the model decides by outside the service."""
        return PolicySettings(
            baseline_action=self.baseline_action, baseline_rule=self.baseline_rule, actions=self.actions
        )


def dump_model(model: Scorer) -> bytes:
    description, arrays = model.to_parts()
    return pack({"format": FORMAT, "kind": model.kind, "model": description}, arrays)


def load_model(content: bytes) -> Scorer:
    return _scorer(*unpack(content))


def with_report(content: bytes, about: About) -> bytes:
    description, arrays = unpack(content)
    description["about"] = about.model_dump(mode="json")
    return pack(description | {"sha256": _checksum(description, arrays)}, arrays)


def load_with_report(content: bytes) -> tuple[Scorer, About]:
    try:
        description, arrays = unpack(content)
        is_whole = description.pop("sha256") == _checksum(description, arrays)
    except (SafetensorError, KeyError, ValueError):
        is_whole = False
    if not is_whole:
        raise Invalid("The file is no NeuraLCB model, or is damaged. Save or download it again.", code="damaged_model")
    return _scorer(description, arrays), About.model_validate(description["about"])


def _scorer(description: dict[str, Any], arrays: Arrays) -> Scorer:
    if description["format"] > FORMAT:
        raise Invalid("The model was written by a newer NeuraLCB. Upgrade this one to use it.", code="damaged_model")
    return _KINDS[description["kind"]].from_parts(description["model"], arrays)


def _checksum(description: dict[str, Any], arrays: Arrays) -> str:
    """A flipped bit in a weight would otherwise give wrong decisions without a word."""
    digest = hashlib.sha256(orjson.dumps(description))
    for name in sorted(arrays):
        digest.update(orjson.dumps([name, arrays[name].dtype.name, arrays[name].shape]))
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
