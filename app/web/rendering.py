"""Templates to responses, with the headers that keep users' text from ever running as code."""

from pathlib import Path
from typing import Any

import jinja2
from fastapi.responses import HTMLResponse

from app.services.roles import Role
from app.web import figures, views
from app.web.page_words import ROLE_LABELS, in_page_words
from neuralcb.records.values import plain_number
from neuralcb.wording import describe_condition, describe_line, describe_lines

STATIC_FOLDER = Path(__file__).with_name("static")

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("app.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"Role": Role, "ROLE_LABELS": ROLE_LABELS, "views": views, "prefix": ""}
_templates.filters |= {
    "figure": figures.figure,
    "precision_of": figures.precision_of,
    "common_precision": figures.common_precision,
    "reach_of": figures.reach_of,
    "amount": figures.amount,
    "setting_percent": figures.setting_percent,
    "percent": figures.percent,
    "counted": figures.count,
    "moment": figures.moment,
    "plain": plain_number,
    "condition": describe_condition,
    "lines": describe_lines,
    "largest_whole_unit": lambda amount, units: max(unit for unit in units if amount % unit == 0),
    "rule_line": describe_line,
    "in_page_words": in_page_words,
}


def link_under(prefix: str) -> None:
    """Every link of a template begins with `prefix`. Scripts find it on the page's root element."""
    _templates.globals["prefix"] = prefix


def fragment(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def render(template: str, *, scripts: str = "'self'", styles: str = "'self'", **values: Any) -> HTMLResponse:
    """`scripts` and `styles` are the sources that the Content-Security-Policy allows."""
    policy = (
        f"default-src 'none'; script-src {scripts}; style-src {styles}; img-src 'self' data:; connect-src 'self'; "
        "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    )
    headers = {
        "Content-Security-Policy": policy,
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",  # or the Back button would show a page after signing out
    }
    return HTMLResponse(fragment(template, **values), headers=headers)
