"""The service's messages in the words of the pages.

A message tells a program's author which parameter or route cures a fault. On a page, the cure is a button or a field.
Templates use the filter `in_page_words`, and scripts get the same phrases from `static/page_words.js`.
"""

import functools
import re

# Users' own names and values stand in quotes within a message, and are never reworded.
QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'(?!\w)|(?<!\w)"(?:[^"\\]|\\.)*"(?!\w)"""

ROLE_LABELS = {
    "action": "Action",
    "reward": "Reward",
    "cost": "Cost",
    "propensity": "Propensity",
    "event_id": "Event id",
    "timestamp": "Time",
    "actions": "Eligible actions",
    "unit": "Unit",
    "weight": "Weight",
}

_UPLOAD_CURES = {
    "add on_error=skip to store the good records": "skip the bad rows and store the others",
    "add new_columns=true": "accept it",
    "add repeat=true": "store it as well",
    "add on_doubt=warn": "store the file",
    r", add replaces=(\d+)": ", replace upload {}",
    ", each with replaces=UPLOAD_ID": ", each as the replacement of its upload",
    "with replaces=UPLOAD_ID": "in place of its earlier upload",
    r"[Aa]dd decimal=point or decimal=comma": "choose the decimal mark",
    r"Add decimal=(\w+) if both have that decimal mark": "Choose a decimal {} if both have that mark",
    r"add decimal=(\w+)": "choose a decimal {}",
    r"decimal=(\w+)": "a decimal {}",
    "say which mark they use with decimal": "choose their decimal mark",
    r"add rename=.*?(?=\. (?:If it is an outcome|$))": "read it under its old name",
    r"rename reads(?= )": "The policy reads",
    "check that the pair is written as NEW:OLD": "check that this is the right way round",
    "with rename, two columns": "since one was renamed, two columns",
    "forget the pair with rename=NEW: and nothing after the colon": "remove the renaming in Settings",
    r"rename had no effect(?= on)": "The renaming had no effect",
    r" Write it as new:old\.": "",
    "name it in outcomes, or leave it out with ignore": "keep it as one, or leave it out",
    "put it in ignore or outcomes": "leave it out or keep it as an outcome",
    "put it in ignore": "leave it out",
    r"(?<=eave it out) with ignore": "",
    "The list given for ignore": "The list of columns to leave out",
    "The list given for outcomes": "The list of other outcomes",
    "Name its column in `outcomes` when you upload": "Keep its column as an outcome when you upload",
    "upload it as `unit`": "choose it as the unit",
    "upload the log with timestamp=COLUMN, the time of the decision": "choose the column of the decision's time",
    r"If it is the (\w+), add \w+=.*": "If it is the {}, choose it as that.",
    r"Name the right one with \w+=COLUMN": "Choose the right one",
    r"^\w+=(.*) had no effect(?=, as no record)": "Choosing {} had no effect",
    r"\bevent_id\b": "event id",
    "use cost=COLUMN": "choose it as the cost",
    "name it with sheet=NAME": "choose it on the upload page",
    "Name one with sheet=NAME": "Choose one",
    "with the same Idempotency-Key, or in": "as it is, or in",
    r"the body is one line(?=, and is not JSON)": "the file is one line",
    r"\. `curl -d @FILE` drops.*@FILE`": "",
    r" \(`curl -d` drops line breaks\)": "",
    "The body is over this route's limit": "This is over the limit",
}

_ROUTES = {
    "GET /policies lists": "the start page lists",
    r"GET /policies/[^/ ]+/uploads lists": "Its Uploads page lists",
    r"GET /policies/[^/ ]+/models lists": "Its Versions page lists",
    r"GET /policies/[^/ ]+ tells": "Its overview tells",
    r"with POST /policies/[^/ ]+/train": "with “Train again” in Settings",
    r"POST /policies/[^/ ]+/train tries again": "“Train again” in Settings starts another run",
    r"There is no such route\. /docs lists them\.": "There is no page at this address.",
    "under this answer's X-Request-Id": "under the time of this request",
}

_FIELDS = {
    "Input should be less than or equal to 31622400": "it must be at most 366 days",
    r"Input should be less than or equal to (\S*\d)": "it must be at most {}",
    r"Input should be greater than or equal to (\S*\d)": "it must be at least {}",
    r"Input should be less than (\S*\d)": "it must be below {}",
    r"Input should be greater than (\S*\d)": "it must be above {}",
    r"Input should be a valid integer(?:, got a number with a fractional part)?": "it must be a whole number",
    r"Input should be a (?:valid|finite) number": "it must be a number",
    "String should match pattern.*": "a policy's name has only a–z, 0–9, - and _.",
    "Input should be": "it must be",
    "promotion is `proven`": "a model goes live only when it is shown to beat the log",
    "promotion is manual; pin a version to make it live": "a model goes live only when you promote it",
    "pin it to make it live": "promote it to make it live",
    "Correct `columns`": "Correct the columns in Settings",
    "in `features`": "in Settings",
    r"\(the model's `features` say": "(the overview's features say",
    "The `gain` in the version's `as_rule` allows": "The overview's figure for this rule allows",
    "The version's `gaps` may": "The overview's gaps may",
    "`half_life_days` has": "The half-life has",
    "Raise `half_life_days`": "Raise it",
    "a `control_share`": "a control group",
    "Set control_share": "Set a control group",
    "a control_share of": "a control share of",
    "control_share": "the control share",
    "set default_reward": "set the default reward",
    "baseline_action": "baseline action",
    "^baseline_rule: ": "The baseline rule: ",
    "set `algorithm` to neuralcb": "choose the algorithm NeuraLCB in Settings",
    "`?neuralcb_paper`?": "the published algorithm",
    ", so it cannot answer `versus`": "",
    "`versus` is": "The action to compare with is",
    ", or list this one with its features among `actions`": "",
    "need `list_size`, the": "need the",
    "`([^`]*)`": "{}",
}

# Applied in this order. Python and JavaScript must read a pattern alike. What its one group matched takes the {}.
PHRASES = _UPLOAD_CURES | _ROUTES | _FIELDS


def in_page_words(message: str) -> str:
    for pattern, words in PHRASES.items():
        message = re.sub(f"({QUOTED})|{pattern}", functools.partial(_reworded, words), message)
    return message


def _reworded(words: str, match: re.Match[str]) -> str:
    quoted, *fact = match.groups()
    return quoted or words.format(*fact)
