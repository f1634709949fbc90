"""How the live model stands today. Its own verdict holds only until the world changes."""

from typing import NamedTuple

from app.store import versions
from app.store.changes import WorldChange
from app.store.database import Connection
from app.store.rows import PolicyRow, VersionRow
from neuralcb.answers import Drift, Verdict
from neuralcb.wording import moment_in_words


class Standing(NamedTuple):
    verdict: Verdict | None
    summary: str | None
    drift: Drift | None
    calm_until: float | None  # during drift: when all was last seen to be well


def standing_in(connection: Connection, policy: PolicyRow) -> Standing:
    live, latest = (versions.find(connection, policy.id, each) for each in (policy.live_version, policy.latest_version))
    return standing_of(live, latest)


def standing_of(live: VersionRow | None, latest: VersionRow | None) -> Standing:
    change = WorldChange.known_to(latest) if latest else None
    alarm = change.alarm if change else None
    calm_until = change.calm_until if change and alarm else None
    if live is None:
        return Standing(None, None, alarm, calm_until)
    if change is None or not change.outdates(live):
        return Standing(live.verdict, live.summary, alarm, calm_until)

    moment = moment_in_words(change.since.timestamp())
    too_old = f"The records since {moment} contradict those that version {live.version} was judged on."
    drift = alarm or Drift(since=change.since, summary=f"{too_old} Let a newer version go live.")
    if change.on_live and change.on_live.version == live.version:
        return Standing(change.on_live.verdict, change.on_live.summary, drift, change.calm_until)
    return Standing("unclear", f"It is unclear how good the model is now. {too_old}", drift, change.calm_until)
