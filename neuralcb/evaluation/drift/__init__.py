"""Whether the newest records contradict the older ones. `watch.py` says what a training run does about it."""
