"""Learn which offer to make from a log of past ones, without a server. Run it with `python examples/offers.py`."""

import random

import neuralcb

# A made-up log, in which a discount wins back customers who have been away, and is wasted on the others.
draw = random.Random(0)
log = []
for _ in range(5_000):
    days_away, offer = draw.randint(0, 120), draw.choice(["discount", "nothing"])
    buys = draw.random() < (0.5 if days_away < 60 else 0.4 if offer == "discount" else 0.1)
    price = 30 if offer == "discount" else 50
    log.append({"days_away": days_away, "plan": draw.choice(["free", "plus"]), "offer": offer, "revenue": buys * price})

# A pandas or Polars frame, or the path of a file, would do as well.
model = neuralcb.fit(log, action="offer", reward="revenue")
print(model)

model.save("offers.safetensors")
model = neuralcb.Model.load("offers.safetensors")
for days_away in (10, 100):
    decision = model.decide({"days_away": days_away, "plan": "plus"})
    print(f"Away for {days_away} days: {decision.action}, which should earn {decision.expected_reward:.2f}")
