"""Whether a new model goes live."""

from neuralcb.evaluation.judge import Judgement
from neuralcb.evaluation.proof import Looks


def reason_to_hold_back(
    promotion: str, judgement: Judgement | None, rival_version: int | None, looks: Looks, judging_failed: bool = False
) -> str | None:
    """None if the model goes live. `looks` includes this one."""
    if promotion == "manual":
        return "promotion is manual; pin a version to make it live"
    if judging_failed and (rival_version or promotion == "proven"):
        return "it could not be judged; pin it to make it live"
    if judgement and judgement.worse_than_rival:
        return f"it did worse than version {rival_version} on the same records"
    if promotion == "auto":
        return None
    if judgement is None:
        return "promotion is `proven`, and there are too few records to prove anything"
    if judgement.gain_p_value is None:
        return "promotion is `proven`, and the log cannot tell what the model's choices would earn"
    if not looks.proves(judgement.gain_p_value):
        return "promotion is `proven`, and its gain over the log is not above 0 with enough confidence"
    return None
