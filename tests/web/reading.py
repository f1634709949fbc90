"""Reading a policy's pages as a person would."""

import re

from tests.web.browsing import MARKUP, settle

API_WORDING = re.compile(r"`|\w=\w|/policies|\b(?:control_share|default_reward|baseline_\w+|list_size|as_rule)\b")


def read_through(page):
    """Once it has settled, check that nothing on it is worded for programs."""
    settle(page)
    if MARKUP not in (text := page.inner_text("main")):  # that log's own values look like code
        assert API_WORDING.findall(text) == []


def open_tab(page, server, policy, tab=""):
    page.goto(f"{server.url}/ui{policy.path}{tab}")
    read_through(page)


def region(page, name):
    return page.get_by_role("region", name=name).first


def rows_of(table):
    """The text of each cell, with its line breaks as spaces."""
    cells = table.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")
    return [[" ".join(cell.split()) for cell in row] for row in cells]


def number(text):
    """The first in the text. A percentage is a share."""
    digits, is_percent = re.search(r"([−+-]?[\d,]*\.?\d+)(%?)", text).groups()
    return float(digits.replace("−", "-").replace(",", "")) / (100 if is_percent else 1)


def tile(place, label):
    return number(place.locator(".figures > div").filter(has_text=label).locator(".estimate").inner_text())


def chart_data(place, kind):
    return place.locator(f"[data-chart={kind}] canvas").first.evaluate(
        "canvas => { const { labels, datasets } = Chart.getChart(canvas).data; return [labels, datasets[0].data] }"
    )
