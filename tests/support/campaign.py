"""A campaign whose truth is known: a coupon helps light users, and a call those with tickets, but not in the north."""

import numpy as np
import pandas as pd

COSTS = {"coupon": 1, "call": 5}
CALL_ON_TICKETS = [{"when": {"tickets": {"from": 2}}, "action": "call"}, {"action": "none"}]


def customers(count, seed=0):
    draw = np.random.default_rng(seed)
    region = draw.choice(["north", "south", "east", "west"], count)
    return pd.DataFrame({"region": region, "tickets": draw.integers(0, 4, count), "usage": draw.random(count).round(2)})


def lift(people, actions):
    call = np.where(people.region == "north", -3, np.where(people.tickets >= 2, 6, -1))
    return (np.asarray(actions) == "call") * call + (np.asarray(actions) == "coupon") * np.where(
        people.usage < 0.4, 3, -1
    )


def campaign(count=4000, seed=0, choose=None):
    """`choose` turns the people and a random action for each into the logged ones. A call makes a tenth more leave."""
    people, draw = customers(count, seed), np.random.default_rng([1, seed])
    action = draw.choice(["none", "coupon", "call"], count)
    action = choose(people, action) if choose else action
    reward = (20 * people.usage + lift(people, action) + draw.normal(0, 2, count)).round(2)
    return people.assign(action=action, reward=reward, left=1 * (draw.random(count) < 0.05 + 0.1 * (action == "call")))


def holds(interval, truth, width):
    return interval.low <= truth <= interval.high and interval.high - interval.low < width
