"""Pages name their own buttons and fields, where the service's messages name parameters and routes."""

import ast
import re
from pathlib import Path

import pytest

from app.web.page_words import in_page_words
from tests.web.browsing import OPERATOR_KEY, use_key

ROOT = Path(__file__).parents[2]
API_WORDING = re.compile(r"\w=\w|`|\b(GET|POST|PUT|PATCH|DELETE) /|\b[a-z]+_[a-z_]+\b|Idempotency|Input should")
# Whatever these say may be shown on a page.
SOURCES = [
    "app/services/uploading",
    "app/services/status.py",
    "app/services/doubtful_settings.py",
    "app/store/policies.py",
    "app/store/uploads.py",
    "app/store/versions.py",
    "neuralcb/errors.py",
    "neuralcb/evaluation",
    "neuralcb/features",
    "neuralcb/learners",
    "neuralcb/policy/effects.py",
    "neuralcb/records",
    "neuralcb/trials",
    "workers",
]
# No page can cause these, or they name a column of the user's file.
NOT_FOR_PAGES = ("had this Idempotency-Key", "as the file is no workbook", "an `action_features` column")
EXAMPLES = {
    "Mend the file, or add on_error=skip to store the good records.": (
        "Mend the file, or skip the bad rows and store the others."
    ),
    "If it is a newer export of the same log, add replaces=12.": (
        "If it is a newer export of the same log, replace upload 12."
    ),
    "There is no version 9. GET /policies/{name}/models lists those that are kept.": (
        "There is no version 9. Its Versions page lists those that are kept."
    ),
    "Column 'control_share' of this file's \"it's `$&`\" is odd. Set its type in `features`, as `$&`.": (
        "Column 'control_share' of this file's \"it's `$&`\" is odd. Set its type in Settings, as $&."
    ),
}


def messages_in(file):
    """The sentences among its strings, with a 7 for each value that is filled in."""
    nodes = list(ast.walk(ast.parse(file.read_text())))
    docs = [node.value for node in nodes if isinstance(node, ast.Expr)]
    docs += [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "description"]
    parts = [part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values]
    left_out = set(map(id, docs + parts))
    for node in nodes:
        if id(node) not in left_out and isinstance(node, ast.JoinedStr | ast.Constant):
            pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
            text = "".join(str(piece.value) if isinstance(piece, ast.Constant) else "7" for piece in pieces)
            if re.search(r"\b[A-Za-z]+ [a-z]+ [a-z]+\b", text):
                yield text


def test_no_message_that_a_page_can_show_keeps_its_api_wording():
    paths = [ROOT / source for source in SOURCES]
    files = [file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])]
    messages = [message for file in files for message in messages_in(file) if API_WORDING.search(message)]
    assert len(messages) > 40
    shown = [in_page_words(message) for message in messages if not any(words in message for words in NOT_FOR_PAGES)]
    assert [message for message in shown if API_WORDING.search(message)] == []


@pytest.mark.parametrize("message", EXAMPLES)
def test_cures_are_reworded_and_users_own_words_are_not(message):
    assert in_page_words(message) == EXAMPLES[message]


def test_scripts_reword_as_templates_do(guarded, page):
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/ui/upload")
    reword = "async messages => messages.map((await import('/ui/static/page_words.js')).inPageWords)"
    assert page.evaluate(reword, list(EXAMPLES)) == list(EXAMPLES.values())
