"""The default learner: networks take out the level of each context, and a Bayesian last layer finds the effects."""
