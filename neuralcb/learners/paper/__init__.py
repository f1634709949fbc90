"""`neuralcb_paper`: Algorithm 1 of Nguyen-Tang, Gupta, Nguyen and Venkatesh, ICLR 2022, arXiv:2111.13807.

It is written in numpy throughout. The algorithm takes one small step for each record, so the cost of a call
outweighs the arithmetic, and learning and scoring can share one network.
"""
