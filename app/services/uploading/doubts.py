"""Files that can be stored, but would probably spoil the log. They are warned of, or refused for a caller that asks."""

from collections.abc import Mapping

from app.store import column_choices, policies, uploads
from app.store.database import Connection
from app.store.rows import PolicyRow, UploadRow
from neuralcb.answers import Overlap
from neuralcb.errors import Conflict
from neuralcb.options import UploadOptions
from neuralcb.records.columns import Columns
from neuralcb.records.sketch import Sketch
from neuralcb.records.values import feature_name
from neuralcb.wording import listed, quoted

_MOST_OVERLAPS = 20
_ROUNDING = 0.005  # of a share with three digits
_MOST_LOST = 0.5  # of an upload's records, for its replacement to be offered


def find_overlaps(sketch: Sketch, earlier: Mapping[int, bytes]) -> list[Overlap]:
    shares = {upload_id: sketch.shared_share(Sketch.from_bytes(content)) for upload_id, content in earlier.items()}
    return [Overlap(upload_id=str(upload), share=float(f"{share:.3g}")) for upload, share in shares.items() if share]


def largest(overlaps: list[Overlap]) -> list[Overlap]:
    return sorted(overlaps, key=lambda overlap: (-overlap.share, int(overlap.upload_id)))[:_MOST_OVERLAPS]


def overlap_warnings(
    overlaps: list[Overlap], records: int, records_by_upload: Mapping[int, int], options: UploadOptions
) -> list[str]:
    """`records` is how many the file adds. Raises Conflict instead, if the options ask for that."""
    if not overlaps:
        return []
    first, others = overlaps[0], [overlap.upload_id for overlap in overlaps[1:]]
    share = f"{first.share:.0%}" if first.share >= 0.01 else "under 1%"
    finding = f"Upload {first.upload_id} already holds {share} of this file's rows"
    finding += f", and more are in {listed([f'upload {other}' for other in others], 'and')}." if others else "."
    finding += " Records that count twice make the model too sure."
    held = records_by_upload[int(first.upload_id)]
    lacking = round(held - first.share * records)
    lacking = lacking if lacking > _ROUNDING * held else 0
    if lacking:
        finding += f" This file lacks about {lacking:,} of the {held:,} records of upload {first.upload_id}."
    # An excerpt, or an export of a window that has moved on, must not cost the rest of the earlier upload.
    is_successor = lacking <= _MOST_LOST * held
    can_replace = {"replaces": first.upload_id} if is_successor and not options.replaces else {}
    cure = "Leave the shared rows out of the file."
    if can_replace:
        cure = (
            f"To store this file in its place{', and lose those' if lacking else ''}, add replaces={first.upload_id}."
        )
    if options.on_doubt == "fail" and not options.repeat:
        raise Conflict(
            f"{finding} {cure} If the records really happened again, add repeat=true.",
            code="overlapping_upload",
            upload_id=first.upload_id,
            overlaps=[overlap.model_dump() for overlap in overlaps],
            lacking_records=lacking,
            options=can_replace | {"repeat": True},
        )
    if options.dry_run:
        return [f"{finding} {cure}"]
    undo = "one of the uploads back" if is_successor else "this upload back, and send it without the shared rows"
    return [f"{finding} Unless the shared records really happened again, take {undo}."]


def reward_warnings(
    connection: Connection, policy: PolicyRow, used: Columns, replaced: int | None, options: UploadOptions
) -> list[str]:
    """Raises Conflict instead, if the options ask for that."""
    if not (used.reward or used.cost) or not policy.records:
        return []
    if (latest := uploads.latest_flat(connection, policy.id, other_than=replaced)) is None:
        return []
    if latest.columns is None:  # format 1 kept only the policy's
        earlier = policies.settings_of(policy).columns
        earlier = earlier if earlier.reward or earlier.cost else Columns(reward="reward")
    else:
        earlier = Columns.model_validate(latest.columns)
    now, then = (_formula(columns, used.rename) for columns in (used, earlier))
    if now == then or not then:
        return []
    finding = (
        f"This file's reward is {now}, but that of earlier uploads was {then}. "
        "If these measure different things, the model learns from a mixture of the two."
    )
    if options.on_doubt == "fail":
        raise Conflict(
            f"{finding} If they are the same, add on_doubt=warn. Otherwise give this file a policy of its own.",
            code="reward_changed",
            reward=now,
            earlier_reward=then,
            options={"on_doubt": "warn"},
        )
    cure = "give this file a policy of its own" if options.dry_run else "take this upload back"
    return [f"{finding} In that case, {cure}."]


def _formula(columns: Columns, old_names: Mapping[str, str]) -> str:
    names = (feature_name(name or "") for name in (columns.reward, columns.cost))
    reward, cost = (name and quoted(old_names.get(name, name)) for name in names)
    return f"{reward} less {cost}" if reward and cost else reward or (cost and f"the negative of {cost}")


def inherited_warnings(replaced: UploadRow, used: Columns, named_now: set[str]) -> list[str]:
    """A replacement is read as the upload that it replaces was, which is wrong if that one's choices were."""
    changed = column_choices.changed_options(replaced)
    inherited = sorted(option for option in changed - named_now if getattr(used, option))
    if not inherited:
        return []
    return [
        f"Upload {replaced.id} changed {listed(inherited, 'and')}, and its replacement is read in the same way. "
        "If that was the mistake, take the upload back, which restores the earlier choice, and send the file again."
    ]
