import uuid

import httpx
import pytest
from playwright.sync_api import expect

from app.api.problems import problem_for
from app.services import keys
from app.services.roles import Role
from app.web.refusals import readable
from neuralcb.errors import Unavailable
from tests.support.processes import ok, refusal
from tests.support.waiting import eventually
from tests.web.browsing import (
    OPERATOR_KEY,
    POLICY_PAGES,
    button,
    choose_file,
    link,
    press,
    sideways_overflow,
    use_key,
)


@pytest.fixture
def new_key(guarded, guarded_database):
    def create(role, *policies):
        key = keys.create(guarded_database, f"key-{uuid.uuid4().hex[:8]}", [role], policies)
        eventually(lambda: ask(guarded, "/ui/session", key, method="POST").is_success)
        return key

    return create


def ask(server, path, key=None, method="GET", **headers):
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    request = httpx.Request(method, server.url + path, headers={"Accept": "text/html"} | headers)
    return server.http.send(request)  # as built here, without the client's own key and cookies


def test_signing_in_opens_the_page_that_was_asked_for_and_signing_out_closes_it(guarded, awkward, page, watcher):
    watcher.allow(401)
    page.set_viewport_size({"width": 360, "height": 700})
    address = f"{guarded.url}/ui{awkward.path}/versions"
    assert page.goto(address).status == 401
    assert sideways_overflow(page) == 0
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_have_text("This key is unknown or revoked.")
    page.keyboard.type(f"{OPERATOR_KEY}\n")
    expect(link(page, "Version 1")).to_be_visible()
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["secure"]) == (True, "Strict", False)

    page.goto(f"data:text/html,<a href='{address}'>A link from another site</a>")
    page.get_by_role("link").click()
    expect(link(page, "Version 1")).to_be_visible()

    button(page, "Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.context.cookies() == []


def test_the_cookie_is_secure_on_https(guarded):
    response = ask(guarded, "/ui/session", OPERATOR_KEY, method="POST", Origin="https://decisions.example")
    assert "; Secure" in response.headers["set-cookie"]


def test_nothing_is_served_without_a_key_and_programs_still_get_problems(guarded, awkward):
    pages = [f"/ui{awkward.path}{tab}" for tab in POLICY_PAGES]
    for path in ["/", "/docs", "/ui/upload", "/ui/static/page.js", *pages]:
        response = ask(guarded, path)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
        assert 'id="sign-in"' in response.text
        refusal(ask(guarded, path, Accept="*/*"), 401)
    refusal(ask(guarded, "/ui/session", method="POST"), 401)
    refusal(ask(guarded, "/policies/absent", OPERATOR_KEY), 404)


def test_a_reader_sees_only_its_policy_and_is_told_why_controls_are_missing(guarded, awkward, new_key, page, watcher):
    other = guarded.policy(seed=1)
    use_key(page, guarded, new_key(Role.read, awkward.name))
    page.goto(guarded.url)
    expect(page.locator(".policies h2")).to_have_text([awkward.name])
    for tab, role in {"/versions": "admin", "/uploads": "write", "/settings": "admin"}.items():
        page.goto(f"{guarded.url}/ui{awkward.path}{tab}")
        expect(page.locator("main")).to_contain_text(f"That takes the role {role}.")
        assert page.locator("main [data-request], main .primary").count() == 0
    expect(page.get_by_label("Exploration")).to_be_disabled()

    watcher.allow(403)
    assert page.goto(f"{guarded.url}/ui{other.path}").status == 403
    expect(page.locator("main")).to_contain_text(f"is limited to the policies {awkward.name}")


def test_a_key_that_only_uploads_does_not_get_the_report(guarded, awkward, new_key):
    key = new_key(Role.write)
    assert 'id="file"' in ask(guarded, "/ui/upload", key).text
    overview = ask(guarded, f"/ui{awkward.path}", key)
    assert "may not read a model" in overview.text
    assert "address.city" not in overview.text
    assert "address.city" in ask(guarded, f"/ui{awkward.path}", OPERATOR_KEY).text
    assert ask(guarded, f"/ui{awkward.path}/versions/1", key).status_code == 403


def sign_in(page, guarded, key):
    page.goto(guarded.url)
    page.get_by_label("Key").fill(key)
    button(page, "Sign in").click()


def test_a_write_key_lands_on_the_upload_page_and_can_use_it(guarded, new_key, page, watcher):
    watcher.allow(401, 404)
    policy = guarded.policy()
    sign_in(page, guarded, new_key(Role.write, policy.name))
    expect(page.get_by_label("Policy", exact=True)).to_have_value(policy.name)
    expect(page.get_by_role("navigation", name="Main").get_by_role("link")).to_have_text(["Upload"])
    choose_file(page, b"x,action,reward\n1,a,1\n")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 1 record.")


def test_a_decide_key_lands_on_a_page_that_decides_and_shows_nothing_of_the_log(
    guarded, places, new_key, page, watcher
):
    watcher.allow(401, 403)
    sign_in(page, guarded, new_key(Role.decide))
    expect(page.get_by_role("heading", name="Try a decision")).to_be_visible()
    page.wait_for_load_state()
    assert places.name not in page.content()
    page.get_by_label("Policy").fill(places.name)
    page.get_by_label("Context").fill("place: phone")
    button(page, "Decide").click()
    expect(page.get_by_role("alert")).to_contain_text("The context is not JSON.")
    page.get_by_label("Context").fill('{"place": "phone"}')
    button(page, "Decide").click()
    expect(page.locator("#choice")).to_have_text("discount")

    assert page.goto(f"{guarded.url}/ui{places.path}/try").status == 403
    link(page, "Open a page that your key can use").click()
    expect(page.get_by_role("heading", name="Try a decision")).to_be_visible()


def test_a_read_key_gets_a_decision_on_try_it(guarded, places, new_key, page):
    use_key(page, guarded, new_key(Role.read))
    page.goto(f"{guarded.url}/ui{places.path}/try")
    expect(page.locator("#choice")).not_to_be_empty()
    page.get_by_label("place").select_option("phone")
    expect(page.locator("#choice")).to_have_text("discount")
    expect(page.locator("#terminal")).to_contain_text("needs one with the role decide")


def test_previews_need_their_role_and_their_policy(guarded, places, new_key):
    for route, key in [
        ("preview", new_key(Role.read)),
        ("preview", new_key(Role.write, "other")),
        ("try", new_key(Role.write)),
        ("try", new_key(Role.decide, "other")),
    ]:
        refusal(ask(guarded, f"/ui{places.path}/{route}", key, method="POST"), 403)


def test_signing_out_while_offline_says_that_it_did_not_work(guarded, page, watcher):
    watcher.allow(401)
    watcher.allow_offline()
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/ui/decide")
    page.context.set_offline(True)
    button(page, "Sign out").click()
    expect(page.locator("#outcome")).to_contain_text("You are still signed in")
    page.context.set_offline(False)
    button(page, "Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()


def test_without_policies_the_start_page_shows_how_to_begin(guarded, new_key, page):
    use_key(page, guarded, new_key(Role.admin, "absent"))
    page.goto(guarded.url)
    expect(page.get_by_role("heading", name="Begin with a log")).to_be_visible()
    link(page, "Upload a log").click()
    expect(page.locator("#file")).to_be_visible()


def test_the_start_page_quotes_a_verdict_only_where_it_speaks_for_what_is_served(guarded, awkward, new_key):
    policy, key = guarded.policy(awkward.name), new_key(Role.read, awkward.name)
    before = ask(guarded, "/", key).text
    ok(policy.request("PATCH", json={"exploration": 0.5}))
    after = ask(guarded, "/", key).text
    ok(policy.request("PATCH", json={"exploration": 0}))
    for praise in ("Better than the log", "it would earn about"):
        assert (praise in before, praise in after) == (True, False)
    assert "What is served may differ" in after


@pytest.mark.parametrize(("path", "status"), [("/ui/policies/absent", 404), ("/ui/none", 404), ("/ui/policies/A", 422)])
def test_a_wrong_address_gets_a_page(guarded, path, status):
    response = ask(guarded, path, OPERATOR_KEY)
    assert response.status_code == status
    assert "Back to the policies" in response.text


def test_an_outage_gets_a_page_that_keeps_retry_after():
    scope = {"method": "GET", "path": "/", "headers": [(b"accept", b"text/html")]}
    page = readable(problem_for(Unavailable("The database is <away>.", code="database_unavailable")), scope)
    assert (page.status_code, page.headers["retry-after"]) == (503, "2")
    assert page.headers["content-length"] == str(len(page.body))
    assert b"The database is &lt;away&gt;." in page.body
