import pytest

from rasa_audio_intent.evaluation.metrics import compute_metrics
from rasa_audio_intent.evaluation.report import render_html_report
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from tests.channels.pages.browser import PHONE, check_width_and_contrast
from tests.evaluation.results import build_result

MARKUP = '"><b id="leaked">salt & pepper</b>'
PLAY_SCRIPT = "async audio => { await audio.play(); return audio.duration }"


@pytest.fixture
def report_path(tmp_path):
    nearest = [{"text": MARKUP, "intent": MARKUP, "score": 0.5}]
    results = [
        build_result("yes", "yes"),
        build_result("yes", FALLBACK_INTENT, rejection="out_of_scope", scope=0.1),
        build_result(MARKUP, "yes", ((MARKUP, MARKUP),), text=MARKUP, nearest=nearest),
        build_result(FALLBACK_INTENT, FALLBACK_INTENT, rejection="silence"),
    ]
    metadata = {"model": MARKUP, "manifest": MARKUP, "synthetic": None, "rejection": 0.5, "sound_alike": []}
    (file := tmp_path / "report.html").write_text(
        render_html_report(metadata | compute_metrics(results), results), "utf-8"
    )
    return file


def test_html_report_is_self_contained_plays_error_clips_and_escapes_markup(blank_page, report_path):
    page = blank_page
    requested_urls, console_messages = [], []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    page.goto(report_path.as_uri())
    assert page.title() == "Audio evaluation: 50.0% correct"
    assert page.locator("#leaked").count() == 0
    assert page.locator("#confusion rect").count() == 4
    assert page.get_by_label("Rejection trade-off").locator("polyline").count() == 3
    assert page.get_by_label("Reliability").locator("circle").count() == 1
    assert page.locator("article h3").all_text_contents() == [f"{MARKUP}.wav", "yes.wav"]
    assert page.locator("article td").all_text_contents() == [MARKUP, MARKUP, "0.50"]
    page.locator("h1").click()
    assert page.locator("audio").first.evaluate(PLAY_SCRIPT) == pytest.approx(1, abs=0.15)
    assert [url for url in requested_urls if not url.startswith("data:")] == [report_path.as_uri()]
    assert not console_messages


def test_cards_fit_phone_width_and_text_has_sufficient_contrast(blank_page, report_path):
    blank_page.set_viewport_size(PHONE)
    blank_page.goto(report_path.as_uri())
    for card in blank_page.locator("article, .cards > div").all():
        card.scroll_into_view_if_needed()
        assert card.evaluate("card => card.scrollWidth <= card.clientWidth")
    check_width_and_contrast(blank_page)
