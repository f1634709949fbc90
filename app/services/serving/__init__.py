"""Live models in memory, and the decisions made from them."""
