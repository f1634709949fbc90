"""What sort of feature a summary describes, and the sentence that tells the user why."""

import re

from neuralcb.features.feature import Reading
from neuralcb.features.summaries import Band, FeatureSummary
from neuralcb.features.values import EPOCH_SECONDS, SPREADSHEET_DAYS, TICKS_PER_SECOND, YEAR_MONTH_DAY, is_date
from neuralcb.records.values import FeatureType

FEW_VALUES = 64  # up to here, every value of a category gets a column
RECORDS_FOR_A_COLUMN = 10  # beyond, a value needs this many records
MOST_WORDS = 200  # of one free text

_RECORDS_TO_JUDGE = 20  # in fewer, values that all differ or count up may do so by chance
_ID_NAME = re.compile(
    r"(^|[\W_])(id|uuid)$|^(|index|idx|row|row[ _]?(number|num|no)|unnamed: ?\d+|__index_level_\d+__)$"
)
_TIME_NAME = re.compile(r"time|date|epoch|created|updated|signup|login|joined|(^|[\W_])(ts|at)($|[\W_])")
_DATE_NAME = re.compile(r"^date(?![a-z])|(?<!to[ _])(?<!up)(?<!candi)date$|(^|[\W_])dob$|birthday$")
_OVERRIDE = "Set its type in `features` to use it."
_REPEATED_ID = "Read as a category, since its name marks an id. If it says whom a record is about, upload it as `unit`."


def recognise(name: str, summary: FeatureSummary, wanted: FeatureType | None) -> tuple[Reading, str]:
    tally, numbers = summary.tally, summary.numbers.size
    if wanted == "ignore":
        return "ignore", "Ignored, as the settings ask."
    if tally["arrays"] > numbers + tally["texts"]:
        return _recognise_arrays(summary, wanted)
    if not numbers + tally["texts"]:
        return "ignore", "Ignored: it never has a value."
    if wanted == "category":
        return "category", "Read as a category, as the settings ask."
    if wanted == "number":
        if not numbers:
            return "ignore", "Ignored: the settings call it a number, but it holds none."
        lost = f"; text, in {tally['texts']:,} of its records, counts as missing" if tally["texts"] else ""
        return "number", f"Read as a number, as the settings ask{lost}."
    return _recognise_numbers(name, summary) if _is_mostly_numbers(summary) else _recognise_text(summary)


def _recognise_arrays(summary: FeatureSummary, wanted: FeatureType | None) -> tuple[Reading, str]:
    filled = summary.tally["arrays"] - summary.tally["empty_arrays"]
    is_regular = summary.tally["vectors"] >= 0.9 * filled and wanted != "category"
    if summary.items and (is_regular or wanted == "number" or not summary.tags.counts):
        return "embedding", f"Read as an embedding of {len(summary.items):,} numbers, each standardised."
    if not summary.tags.counts:
        return "ignore", "Ignored: its arrays are empty, or their items never repeat."
    return "tags", "Read as tags: any number of them may be present."


def _is_mostly_numbers(summary: FeatureSummary) -> bool:
    numbers, texts = summary.numbers.size, summary.tally["texts"]
    words = {value: count for value, count in summary.values.counts.items() if isinstance(value, str)}
    if sum(count for word, count in words.items() if word.isdigit()) > 0.01 * numbers:
        return False  # postcodes: 02134 shows that 10001 is a code too
    has_many_numbers = not summary.values.complete or len(summary.values.counts) - len(words) > 20
    stands_for_missing = len(words) <= 2 and sum(words.values()) >= 0.9 * texts  # such as - or NA, however often
    return numbers >= 9 * texts or (
        has_many_numbers and (stands_for_missing or (numbers >= texts and len(words) <= 20))
    )


def _recognise_numbers(name: str, summary: FeatureSummary) -> tuple[Reading, str]:
    tally = summary.tally
    if tally["booleans"] == summary.numbers.size:
        return "boolean", "Read as true or false."
    if _DATE_NAME.search(name) and _are_numbered_days(summary):
        return _recognise_dates(summary, summary.numbers.size - int(summary.values.counts[0]))
    if _is_epoch_time(name, summary):
        if _TIME_NAME.search(name):
            return _recognise_dates(summary, summary.numbers.size)
        return "ignore", f"Ignored: it looks like a timestamp, and later ones lie outside the log. {_OVERRIDE}"
    if not tally["fractions"]:
        if _counts_up(name, summary):
            return "ignore", f"Ignored: it counts up with the log, like a row number. {_OVERRIDE}"
        if _ID_NAME.search(name):
            reading, note = _recognise_text(summary)
            return reading, _REPEATED_ID if reading == "category" else note
    if tally["texts"]:
        return "number", f"Read as a number; text, in {tally['texts']:,} of its records, counts as missing."
    return "number", "Read as a number."


def _are_numbered_days(summary: FeatureSummary) -> bool:
    """As 20240131, as a spreadsheet counts them, or in milliseconds from 1970, as pandas does."""
    bands = [band for band in summary.numbers.in_order() if band.low or band.high]  # 0 stands for no date
    total = sum(band.size for band in bands)
    ranges = [YEAR_MONTH_DAY, SPREADSHEET_DAYS]
    in_range = [sum(band.size for band in bands if low <= band.low and band.high <= high) for low, high in ranges]
    in_ms = sum(band.size for band in bands if 4e9 <= abs(band.mean) < 4e12)
    return max(*in_range, in_ms) >= 0.95 * total > 0


def _is_epoch_time(name: str, summary: FeatureSummary) -> bool:
    for ticks_per_second in TICKS_PER_SECOND:
        earliest, latest = (seconds * ticks_per_second for seconds in EPOCH_SECONDS)
        inside = [band for band in summary.numbers.in_order() if earliest <= band.low and band.high <= latest]
        if sum(band.size for band in inside) >= 0.95 * summary.numbers.size:
            times = Band.joined(inside)
            varies = not summary.values.complete or len(summary.values.counts) >= _RECORDS_TO_JUDGE
            # Amounts of this size spread far more widely than the times of one log.
            return bool(_TIME_NAME.search(name)) or (varies and times.high < 1.15 * times.low)
    return False


def _counts_up(name: str, summary: FeatureSummary) -> bool:
    """A real feature in a sorted log has ties or uneven steps, and a cycle such as the hour often falls back."""
    steps, rises = summary.tally["steps"], summary.tally["rises"]
    if steps < _RECORDS_TO_JUDGE:
        return False
    if _ID_NAME.search(name):
        return rises >= 0.95 * steps
    # Held-out records leave gaps, so not every step is 1; each new file may start again.
    return rises >= 0.995 * steps and summary.tally["steps_of_one"] >= 0.45 * steps


def _recognise_text(summary: FeatureSummary) -> tuple[Reading, str]:
    counts, records = summary.values.counts, summary.numbers.size + summary.tally["texts"]
    # The rest, such as `never` or 0000-00-00, then count as missing.
    if summary.tally["dates"] > records / 2 or _is_dates_and_a_few_words(summary):
        return _recognise_dates(summary, summary.tally["dates"])
    if _is_free_text(summary):
        return "text", f"Read as free text: whether it holds each of its commonest words, at most {MOST_WORDS}."
    if summary.values.complete and len(counts) <= FEW_VALUES:
        never_repeats = records >= _RECORDS_TO_JUDGE and len(counts) > 0.9 * records
    else:
        never_repeats = max(counts.values(), default=0) < RECORDS_FOR_A_COLUMN
    if never_repeats:
        return "ignore", f"Ignored: its values hardly repeat, like ids. {_OVERRIDE}"
    return "category", "Read as a category."


def _is_dates_and_a_few_words(summary: FeatureSummary) -> bool:
    others = [count for value, count in summary.values.counts.items() if not is_date(str(value))]
    rest = summary.numbers.size + summary.tally["texts"] - summary.tally["dates"]
    return summary.tally["dates"] >= _RECORDS_TO_JUDGE and len(others) <= 3 and sum(others) >= 0.9 * rest


def _is_free_text(summary: FeatureSummary) -> bool:
    """Product names and ready-made answers have several words too, but they repeat, and a category tells more."""
    texts, counts = summary.tally["texts"], summary.values.counts
    repeated = sum(count for count in counts.values() if count >= RECORDS_FOR_A_COLUMN)
    if repeated >= 0.9 * texts or (summary.values.complete and len(counts) <= min(FEW_VALUES, texts / 3)):
        return False
    has_common_words = any(RECORDS_FOR_A_COLUMN <= count < texts for count in summary.words.counts.values())
    return has_common_words and summary.tally["sentences"] >= 0.3 * (texts - repeated)


def has_day_first(summary: FeatureSummary) -> bool | None:
    """The order under which more local dates are real ones. None if there is nothing to tell them apart."""
    day_first, month_first = summary.days_if_day_first.size, summary.days_if_month_first.size
    return None if day_first == month_first else day_first > month_first


def _recognise_dates(summary: FeatureSummary, dates: int) -> tuple[Reading, str]:
    """A date itself tells nothing about later ones, which all lie outside the log. Its distance does."""
    timed = summary.tally["timed"] if summary.tally["dates"] else summary.days_if_numbers.size
    if timed < dates / 2:
        return "ignore", (
            "Ignored: it holds dates or times. To use how long before each decision they lie, "
            "upload the log with timestamp=COLUMN, the time of the decision."
        )
    day_first = has_day_first(summary)
    days = summary.days(day_first)
    is_open = day_first is None and summary.tally["local_dates"]
    if is_open or days.size < 0.95 * timed:
        return "ignore", "Ignored: its dates do not show one order of day and month. Write them as 2024-01-31."
    bands = days.in_order()
    if bands[0].low == bands[-1].high:
        return "ignore", "Ignored: it always lies at the same distance from the decision."
    note = "Read as the number of days before the decision."
    if later := sum(band.size for band in bands if band.high <= -1):
        note += f" In {later:,} records it lies after the decision: ignore it unless it was known by then."
    return "date", note
