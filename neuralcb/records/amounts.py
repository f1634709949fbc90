"""Numbers as people and spreadsheets print them: $1,200.50, 12,50 €, (4.50) and 12%."""

import math
import re
from typing import NamedTuple

SPACERS = " \u00a0\u202f\u2009'’"  # that group thousands, beside the point and the comma

_SYMBOLS = "$€£¥￥₹₩₽₺₪₫₴₦₱฿円元원"
_CODES = (
    "USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SGD|HKD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ZAR|AED|SAR|ILS|KRW|RUB|TRY|"
    r"THB|IDR|MYR|usd|eur|gbp|kr\.?|Rs\.?|Rp|RM|TL|Ft|lei|zł|Kč"
)
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "BRL": "R$", "PLN": "zł"}
_SAME_CURRENCY |= {"usd": "$", "eur": "€", "gbp": "£", "￥": "¥", "円": "¥", "kr.": "kr", "Rs.": "Rs"}
_GAP = "[ \u00a0\u202f]*"

# These patterns keep to what both Python and Polars understand.
CURRENCY = rf"(?:US|AU|CA|NZ|HK|MX|[ACRS])\$|[{_SYMBOLS}]|{_CODES}"
DIGITS = rf"[.,]?[0-9](?:[0-9.,{SPACERS}]*[0-9])?"
AMOUNT = (
    rf"(?P<lead>[-+−–(]?){_GAP}(?P<before>{CURRENCY}|%)?{_GAP}(?P<inner>[-+−–(]?){_GAP}"
    rf"(?P<digits>{DIGITS}|-)(?:[.,][-–])?(?P<close>[-)]?){_GAP}(?P<after>{CURRENCY}|%)?{_GAP}(?P<end>\)?)"
)
LONGEST_AMOUNT = 60  # characters

_AMOUNT = re.compile(AMOUNT)
_SIGNS = {"": 1, "+": 1, "-": -1, "−": -1, "–": -1, "()": -1}
_POINT_CURRENCIES = frozenset("$£¥₹₩元원")
_NO_GROUPING = str.maketrans("", "", SPACERS + ".,")


def _number_with(decimal_mark: str) -> re.Pattern[str]:
    spacers = SPACERS + ("," if decimal_mark == "." else ".")
    groups = [rf"[1-9][0-9]{{0,2}}(?:[{spacer}][0-9]{{3}})+" for spacer in spacers]
    lakhs = [r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if decimal_mark == "." else []
    return re.compile(rf"({'|'.join(['0|[1-9][0-9]{0,14}', *groups, *lakhs])})?(?:[{decimal_mark}]([0-9]+))?")


_NUMBER_WITH = {mark: _number_with(mark) for mark in ".,"}


class Amount(NamedTuple):
    number: float | None  # None where a mark may begin the decimals or group thousands, and nothing tells which
    unit: str | None  # a currency, or the percent sign


def read_amount(text: str) -> Amount | None:
    """None for text that is no amount."""
    parts = _AMOUNT.fullmatch(text) if len(text) <= LONGEST_AMOUNT else None
    if parts is None:
        return None
    before, digits, after = parts.group("before", "digits", "after")
    sign = _SIGNS.get("".join(parts.group("lead", "inner", "close", "end")))
    if sign is None or (before and after):
        return None
    if before and before.isalpha() and text.isalnum():
        return None  # CAD100 is more likely an article's code
    unit = _SAME_CURRENCY.get(before or after, before or after)
    if digits == "-":  # zero, in a spreadsheet's accounting format
        return Amount(0.0, unit) if unit not in (None, "%") and text.count("-") == 1 else None
    is_signed_by_a_ledger = parts["close"] == ")" or parts["end"] or (parts["close"] and not digits.isdigit())
    if not unit and not is_signed_by_a_ledger and not ("," in digits and "." in digits):
        return None  # 1,2 may be a list, and 555 123 a telephone number
    readings = {mark: found for mark, pattern in _NUMBER_WITH.items() if (found := pattern.fullmatch(digits))}
    if not readings:
        return None
    if len(readings) > 1 and ("." in digits or "," in digits):
        found = readings.get(_usual_mark(digits, unit, is_before=bool(before)))
        if found is None:
            return Amount(None, unit)
    else:
        found = next(iter(readings.values()))
    whole, fraction = found.groups("0")
    # Through text, since 7.3 / 100 is not 0.073.
    number = sign * float(f"{whole.translate(_NO_GROUPING)}.{fraction}{'e-2' if unit == '%' else ''}")
    return Amount(number + 0.0, unit) if math.isfinite(number) else None


def _usual_mark(digits: str, unit: str | None, is_before: bool) -> str:
    """The decimal mark of those who write an amount such as 1,200 or 1.200 this way. Empty if both kinds do."""
    if "," in digits:
        return "." if is_before or unit in _POINT_CURRENCIES else ""  # €1,200
    if unit in (None, "%") or unit in _POINT_CURRENCIES:
        return "."  # $3.459
    return "" if is_before else ","  # 1.200 €
