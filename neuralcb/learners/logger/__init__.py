"""The one model of whatever wrote the log. The learner and the evaluation share it."""
