"""Small logs whose right answers are plain."""

import random
from datetime import date, timedelta

SHOP, PHONE = {"place": "shop"}, {"place": "phone"}


def repeated(count, action, reward, context=None, **fields):
    return [{"context": context or {}, "action": action, "reward": reward, **fields} for _ in range(count)]


def mixed(records, seed=1):
    return random.Random(seed).sample(records, len(records))


def two_places(count=200, seed=1):
    """`gift` pays in the shop and `discount` on the phone; the log tried both in both."""
    cells = [("gift", 1, SHOP), ("discount", 0, SHOP), ("gift", 0, PHONE), ("discount", 1, PHONE)]
    return mixed([record for cell in cells for record in repeated(count // 4, *cell)], seed)


def with_ids(records, prefix="e"):
    return [record | {"event_id": f"{prefix}{place}"} for place, record in enumerate(records)]


def long_log(count=12_000):
    """A CSV whose training lasts long enough to be interrupted."""
    draw = random.Random(0)
    rows = (f"{draw.random():.3f},{draw.choice('abcd')},{draw.random():.3f}\n" for _ in range(count))
    return f"size,action,reward\n{''.join(rows)}".encode()


def members_by_day():
    """A gift pays for members of under 100 days, and harms for the others. Its dates are written day first."""
    draw, lines = random.Random(0), ["day;joined;action;reward"]
    for row in range(600):
        day, age, offer = date(2025, 1, 1) + timedelta(row // 10), draw.randrange(1, 200), draw.choice(["gift", "none"])
        lines.append(f"{day:%d.%m.%Y};{day - timedelta(age):%d.%m.%Y};{offer};{int((offer == 'gift') == (age < 100))}")
    return "\n".join(lines).encode()
