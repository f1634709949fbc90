"""A simulated shop that sends each customer one offer, so that the true value of any choice is known.

The demo and the tutorial (through examples/shop.py) both use it. Everything about a customer follows from their id and
the seed, so a send list is all that it takes to say what they spent.
"""

import random
from typing import Any, NamedTuple

COSTS = {"none": 0, "shipping": 1, "coupon": 2, "gift": 5}  # of each offer, in dollars
LARGE_BASKET = 65
OLD_RULE: list[dict[str, Any]] = [{"when": {"basket": {"from": LARGE_BASKET}}, "action": "coupon"}, {"action": "none"}]
RECORDS = 30_000
LIST_SIZE = 5_000  # the customers of one week
BUDGET = 3_000  # for one week: about what the old rule spends

_TESTED_SHARE = 0.6  # of the log's customers, who got an offer at random
_GIFT_SHARE = 0.0005
_SKEW = 0.5


class Customer(NamedTuple):
    customer_id: str
    basket: int  # their usual order, in dollars
    days_away: int  # since their last order
    region: str
    device: str  # which has no effect


def customer(customer_id: str, seed: int = 0) -> Customer:
    draw = random.Random(f"{seed} {customer_id}")
    return Customer(
        customer_id,
        basket=round(draw.lognormvariate(3.95, 0.4)),
        days_away=draw.randint(1, 180),
        region=draw.choices(("city", "suburb", "country"), (5, 3, 2))[0],
        device=draw.choice(("phone", "desktop")),
    )


def customers_of(week: int, seed: int = 0) -> list[Customer]:
    first = RECORDS + (week - 1) * LIST_SIZE
    return [customer(f"c{number}", seed) for number in range(first, first + LIST_SIZE)]


def _purchase_chance(who: Customer, offer: str) -> float:
    """A coupon wins back those who have been away, and free shipping tempts the country. A gift does nothing."""
    lift = 0.0
    if offer == "coupon" and who.days_away >= 140:
        lift = 0.2
    elif offer == "shipping" and who.region == "country":
        lift = 0.18
    return 0.25 - who.days_away / 1000 + lift


def spend(who: Customer, offer: str, seed: int = 0) -> float:
    """Most customers buy nothing and a few buy a lot, as in real revenue."""
    draw = random.Random(f"{seed} {who.customer_id} spends")
    buys = draw.random() < _purchase_chance(who, offer)
    return round(buys * who.basket * draw.lognormvariate(-(_SKEW**2) / 2, _SKEW), 2)  # the last factor averages 1


def old_offer(who: Customer) -> str:
    return "coupon" if who.basket >= LARGE_BASKET else "none"


def past_log(seed: int = 0) -> list[dict[str, Any]]:
    """The old rule, but for a test of random offers on some customers, and a gift to a handful."""
    draw, log = random.Random(seed), []
    for number in range(RECORDS):
        who = customer(f"c{number}", seed)
        offer = draw.choice(("none", "shipping", "coupon")) if draw.random() < _TESTED_SHARE else old_offer(who)
        offer = "gift" if draw.random() < _GIFT_SHARE else offer
        spent = spend(who, offer, seed)
        log.append(who._asdict() | {"offer": offer, "spend": spent, "ordered": int(spent > 0)})
    return log


def true_spend(who: Customer, offer: str) -> float:
    """The mean of `spend` over the customer's luck."""
    return who.basket * _purchase_chance(who, offer)
