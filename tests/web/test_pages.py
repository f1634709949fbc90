from playwright.sync_api import expect

from app.store import policies
from tests.support.records import two_places
from tests.web.browsing import MARKUP, OPERATOR_KEY, POLICY_PAGES, button, settle, sideways_overflow, use_key

UNLABELLED = "[...document.querySelectorAll('input, select')].filter(control => !control.labels.length).length"


def test_every_page_fits_a_narrow_screen_and_shows_markup_as_text(guarded, awkward, page):
    use_key(page, guarded, OPERATOR_KEY)
    page.set_viewport_size({"width": 360, "height": 700})
    with_users_text = []
    for path in ["/", "/ui/upload", *(f"/ui{awkward.path}{tab}" for tab in POLICY_PAGES)]:
        response = page.goto(guarded.url + path)
        assert response.status == 200
        assert "script-src 'self';" in response.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        if path.endswith("/try"):
            expect(page.locator("#choice")).to_have_text(MARKUP)
        settle(page)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert sideways_overflow(page) == 0, path
        assert page.locator(".injected").count() == 0, path
        assert page.evaluate(UNLABELLED) == 0, path
        assert page.evaluate("[...document.querySelectorAll('canvas')].every(canvas => Chart.getChart(canvas))"), path
        if MARKUP in page.inner_text("main"):
            with_users_text.append(path.removeprefix(f"/ui{awkward.path}"))
    assert with_users_text == ["", "/plan", "/report", "/try", "/versions/1", "/settings"]


def test_a_tiny_log_of_arrays_is_held_back_unjudged_and_can_still_be_tried(server, page):
    records = [{"context": [number % 3] * 20, "action": f"a{number % 14}", "reward": 0.004} for number in range(28)]
    policy = server.policy(promotion="manual").learn(records)
    page.goto(f"{server.url}/ui{policy.path}")
    for words in ("Version 1 is held back", "too small to judge", "12 most taken of 14 actions", "10 more features"):
        expect(page.locator("main")).to_contain_text(words)
    page.get_by_role("link", name="Try this version").click()
    expect(page.locator("#ranking tr")).to_have_count(14)
    with page.expect_request("**/try") as sent:
        button(page, "Another example").click()
    assert sent.value.post_data_json == {"context": [1] * 20, "top": 14, "versus": "a0", "model_version": 1}


def test_a_page_follows_training_from_the_queue_to_a_failure(guarded, guarded_database, page):
    def set_run(**columns):
        with guarded_database.write() as connection:
            policies.change(connection, policies.get(connection, policy.name).id, **columns)

    policy = guarded.policy()
    policy.upload(two_places())
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/ui{policy.path}")
    expect(page.get_by_role("heading", name="No model yet")).to_be_visible()
    expect(page.locator("[data-training]")).to_have_text("Waiting to train")
    set_run(lease_until=2**40, progress=0.25)
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "0.25")
    set_run(lease_until=None, due_at=None, error=MARKUP)
    expect(page.locator(".notice.bad")).to_have_text(f"Training failed. {MARKUP}")


def test_the_end_of_training_does_not_cancel_a_visit_to_a_link(guarded, guarded_database, page):
    policy = guarded.policy()
    policy.upload(two_places())
    use_key(page, guarded, OPERATOR_KEY)
    with page.expect_response(f"{guarded.url}{policy.path}"):
        page.goto(f"{guarded.url}/ui{policy.path}")
    page.evaluate("dispatchEvent(new Event('beforeunload'))")  # as when the next page is slow to come
    with guarded_database.write() as connection:
        policies.change(connection, policies.get(connection, policy.name).id, due_at=None)
    expect(page.locator("[data-training]")).to_contain_text("Training has ended.")


def test_the_api_docs_work_offline_behind_the_cookie_and_list_no_page(guarded, page):
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/docs")
    expect(page.locator("[data-path='/policies/{name}/decide']")).to_be_visible()
    paths = guarded.http.get("/openapi.json").json()["paths"]
    assert [path for path in paths if path == "/" or path.startswith("/ui")] == []


def test_a_models_warnings_stand_with_its_verdict(server, page):
    log = two_places()
    policy = server.policy().learn([*log, log[0] | {"reward": 999_999_999}])
    page.goto(f"{server.url}/ui{policy.path}")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Training left out 1 record")
