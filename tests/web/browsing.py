"""What the browser tests share."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

LONGEST_WAIT_MS = 90_000  # only ends a hang
OPERATOR_KEY = 'an operator\'s key; "odd"=yes'
MARKUP = "'\"></script><img class=injected src=x>"
SHELL_TRAP = 'it\'s $(echo run) `echo run` $HOME \\ "quoted" !! \x1b[0m\u202e.'
POLICY_PAGES = ("", "/plan", "/live", "/report", "/try", "/versions", "/versions/1", "/uploads", "/settings")


class Watcher:
    """Notes what a page must never do."""

    def __init__(self, page):
        self.page, self.requests = page, []
        self._errors, self._expected = [], set()
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        page.on("console", lambda message: self._errors.append(message.text) if message.type == "error" else None)

    def allow(self, *statuses):
        """Chromium logs every refusal as an error, even one that the page expects and handles."""
        self._expected.update(f"responded with a status of {status} " for status in statuses)

    def allow_offline(self):
        self._expected.add("ERR_INTERNET_DISCONNECTED")

    def faults(self):
        errors = [error for error in self._errors if not any(words in error for words in self._expected)]
        urls = [request.url for request in self.requests if not request.url.startswith(("data:", "blob:"))]
        return errors + [url for url in urls if urlsplit(url).netloc != urlsplit(urls[0]).netloc]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def settle(page):
    """Wait until every part that the page asked for has come."""
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def press(page, name):
    """A late answer moves the controls, and a click is lost if that happens between its press and its release."""
    expect(button(page, name)).to_be_visible()
    settle(page)
    button(page, name).click()


def tick(page, label, checked=True):
    """As `press`, for a box."""
    expect(page.get_by_label(label)).to_be_visible()
    settle(page)
    page.get_by_label(label).set_checked(checked)


def press_and_confirm(page, name):
    page.wait_for_load_state()  # buttons are shown before their script has come
    button(page, name).first.click()
    button(page.get_by_role("dialog"), name).click()


def choose_file(page, content, name="log.csv"):
    page.wait_for_load_state()
    page.locator("#file").set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})
    settle(page)


def use_key(page, server, key):
    """Sign in without the form."""
    assert page.request.post(f"{server.url}/ui/session", headers={"Authorization": f"Bearer {key}"}).ok


def tab_to(page, control):
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {control}")


def sideways_overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
