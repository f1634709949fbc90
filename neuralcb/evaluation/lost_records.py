"""Notice records that went missing from some actions more than from others.

An outcome is seldom lost at random: it is mostly the failures that nobody reports. An action that loses more then
looks better than it is, and nothing in the records that remain can show it.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtrc, rel_entr

from neuralcb.records.formats.table import quoted

_CHANCE = 1e-3  # of a warning where all actions lose alike
# If only failures are lost, an action's mean reward is too high by the ratio of the shares that were kept.
_RATIO_THAT_MATTERS = 1.05
_FEWEST_RECORDS = 10  # lost beyond the others' share, or short of it; fewer may be a stray row of totals


def lost_records_warning(lost: Mapping[str, int], kept: Mapping[str, int]) -> str | None:
    """Sets each action against all the others together. Both arguments count records by action."""
    actions = sorted({*kept, *(action for action, count in lost.items() if count)})
    if not any(lost.values()) or len(actions) < 2:
        return None
    own = np.array([[lost.get(action, 0), kept.get(action, 0)] for action in actions], np.float64)
    tables = np.stack([own, own.sum(axis=0) - own], axis=1)  # (actions, it or the others, lost or kept)
    sizes = tables.sum(axis=2)
    lost_shares, kept_shares = tables[..., 0] / sizes, tables[..., 1] / sizes

    # The G-test of each table, with Bonferroni's correction for the number of actions.
    expected = sizes[..., None] * own.sum(axis=0) / own.sum()
    statistic = 2 * rel_entr(tables, expected).sum(axis=(1, 2))
    excess = (lost_shares[:, 0] - lost_shares[:, 1]) * sizes[:, 0]
    stands_out = (
        (chdtrc(1, statistic.clip(min=0)) < _CHANCE / len(actions))
        & (kept_shares.max(axis=1) > _RATIO_THAT_MATTERS * kept_shares.min(axis=1))
        & (np.abs(excess) >= _FEWEST_RECORDS)
    )
    if not stands_out.any():
        return None
    place = int(np.where(stands_out, excess, -np.inf).argmax())
    return (
        f"The action {quoted(actions[place])} lost {lost_shares[place, 0]:.1%} of its records "
        f"({lost.get(actions[place], 0):,} of {sizes[place, 0]:,.0f}), and the other actions "
        f"{lost_shares[place, 1]:.1%}, as skipped rows or as tracked decisions that got no reward. If the lost "
        "outcomes differ from the rest, the actions are not compared fairly. Mend the rows and upload the file again "
        "with replaces=UPLOAD_ID, or report every reward; if silence means none, set default_reward to 0."
    )
