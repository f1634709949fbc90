"""What a training run found of a change in the world. It is stored with the run's model version."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from app.store.rows import VersionRow
from neuralcb.answers import Drift, Verdict


class NewVerdict(BaseModel):
    version: int
    verdict: Verdict
    summary: str


class WorldChange(BaseModel):
    since: datetime
    alarm: Drift | None  # None once the change is settled
    calm_until: float | None = None  # when the last version without this alarm was stored
    on_live: NewVerdict | None = None  # on the version that was live then, by the records since the change
    # For a run without a checkpoint to go on from, unless more uploads have been taken back since.
    watch: dict[str, Any] = {}
    taken_back: int = 0

    @classmethod
    def known_to(cls, version: VersionRow) -> "WorldChange | None":
        return cls.model_validate(version.change) if version.change else None

    def outdates(self, version: VersionRow) -> bool:
        """Whether that version's own verdict rests on records from before this change."""
        known = WorldChange.known_to(version)
        return known is None or known.since < self.since
