import csv
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from rasa_audio_intent.capture.store import DATABASE_NAME, TurnFilter
from rasa_audio_intent.training.manifest import read_manifest
from tests.capture.turns import build_rejected_turn, build_turn
from tests.channels.capture_bot import get_bot_directory, get_store, train_bot
from tests.channels.pages.browser import DESKTOP, MARKUP, PHONE, check_width_and_contrast, send_file
from tests.channels.server import HTTP_SESSION, TOKEN

REVIEW_PATH = f"/review#token={TOKEN}"


@pytest.fixture
def store(capture_server):
    """The server's store, emptied. The manifests of earlier tests are deleted too."""
    for name in ("captures", "recordings", "tests"):
        shutil.rmtree(get_bot_directory(capture_server) / name, ignore_errors=True)
    return get_store(capture_server)


def expect_edited_turn(page, text):
    expect(page.locator("#editor[aria-busy=false] h2")).to_contain_text(text, ignore_case=True)


def wait_for_turn_count(store, expected_count):
    deadline = time.monotonic() + 60
    while store.list_turns(TurnFilter(), limit=1)[1] != expected_count:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_misheard_turn_is_captured_corrected_and_learned(
    open_page, capture_server, store, synthesize_clip, save_screenshot
):
    def predict_intent(clip):
        return capture_server.post_audio("parse", clip.to_bytes()).json()["intent"]["name"]

    clip, other_take = synthesize_clip("London fog."), synthesize_clip("London fog!", "en_US-john-medium")
    assert "order" not in (predict_intent(clip), predict_intent(other_take))
    page = open_page()
    utterances = "What time do you close?", "Could I get a tea?", "A large one.", "Maria."
    for turn_count, turn_clip in enumerate([*map(synthesize_clip, utterances), clip], 1):
        send_file(page, turn_clip.to_bytes())
        expect(page.locator(".bot")).to_have_count(turn_count + 1)
    wait_for_turn_count(store, 5)

    open_page(REVIEW_PATH)
    expect_edited_turn(page, "London")
    page.keyboard.press("p")
    page.wait_for_function("() => document.getElementById('player').currentTime > 0")
    page.keyboard.type("iorder")
    page.keyboard.press("Escape")
    page.keyboard.type("eLondon Fog")
    page.keyboard.press("Escape")
    page.keyboard.type("v London Fog")
    save_screenshot("review")
    page.set_viewport_size(PHONE)
    check_width_and_contrast(page)
    save_screenshot("review_phone", full_page=True)
    page.set_viewport_size(DESKTOP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Set `recordings: recordings` for AudioIntentClassifier")
    expect(page.locator("#range")).to_have_text("1–4 of 4")

    directory = get_bot_directory(capture_server)
    (recording,) = read_manifest(directory / "recordings")
    assert (recording.intent, recording.text, recording.entities) == ("order", "London Fog", (("drink", "London Fog"),))
    with (directory / "config.yml").open("a") as config_file:
        config_file.write("    recordings: recordings\n")
    model = {"model_file": str(train_bot(directory, "corrected"))}
    assert HTTP_SESSION.put(f"{capture_server.url}/model", json=model, timeout=300).ok
    assert (predict_intent(clip), predict_intent(other_take)) == ("order", "order")


def test_markup_and_formulas_stay_text_on_page_and_in_manifest(open_page, capture_server, store):
    text = f"=1+{MARKUP}"
    audio = {
        "alternatives": {"intents": [], "transcripts": [MARKUP]},
        "nearest": [{"text": MARKUP, "intent": MARKUP, "score": 0.5}],
    }
    store.add_turn(build_turn(text, entities={"drink": "@SUM(A1)"}, audio=audio, sender_id=MARKUP), 1)
    page = open_page(REVIEW_PATH)
    expect_edited_turn(page, text)
    expect(page.locator(".transcript")).to_have_text(text)
    expect(page.locator("img")).to_have_count(0)
    page.keyboard.press("t")
    expect(page.get_by_role("status")).to_contain_text("Added to tests/audio.csv as order.")
    manifest = get_bot_directory(capture_server) / "tests" / "audio.csv"
    (row,) = csv.DictReader(manifest.read_text("utf-8-sig").splitlines())
    assert (row["text"], row["entities"]) == (f"'{text}", '{"drink": "@SUM(A1)"}')
    assert read_manifest(manifest)[0].text == text


def test_keyboard_pages_filters_corrects_and_deletes_among_10000_turns(open_page, store):
    store.add_turn(build_turn("certain", timestamp=time.time() - 60), 1)
    with closing(sqlite3.connect(store.directory / DATABASE_NAME)) as database, database:
        database.executescript("""
            WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9997)
            INSERT INTO turns SELECT 'copy' || n, captured_at - n, expires_at, channel, sender, intent,
                'copy ' || n, doubts, priority, review FROM numbers, turns;
            INSERT INTO contents SELECT turns.id, context, parse, audio
                FROM turns, contents WHERE turns.id LIKE 'copy%';
        """)
    store.add_turn(build_rejected_turn("blue skies"), 1)
    store.add_turn(unsure_turn := build_turn("near tie", [("order", 0.55), ("menu", 0.45)]), 1)
    page = open_page(REVIEW_PATH)
    expect_edited_turn(page, "blue skies")
    expect(page.locator("#range")).to_have_text("1–50 of 10,000")
    expect(page.locator("#turns li")).to_have_count(50)

    page.keyboard.press("j")
    expect_edited_turn(page, "near tie")
    page.keyboard.type("1r")
    expect_edited_turn(page, "certain")
    assert store.get_turn(unsure_turn.id)["review"]["intent"] == "menu"
    page.keyboard.type("dj")
    expect_edited_turn(page, "copy 1”")
    page.keyboard.type("dd")
    expect_edited_turn(page, "copy 2”")
    expect(page.locator("#range")).to_have_text("1–50 of 9,998")

    page.get_by_role("button", name="Next").click()
    expect_edited_turn(page, "copy 50”")
    page.keyboard.press("k")
    expect_edited_turn(page, "copy 49”")
    page.keyboard.type("/copy 9997")
    expect(page.locator(".transcript")).to_have_text(["copy 9997"])
    page.get_by_label("Search").clear()
    page.get_by_label("Filter by doubt").select_option("rejected")
    expect(page.locator(".transcript")).to_have_text(["blue skies"])
    page.get_by_label("Filter by status").select_option("reviewed")
    expect(page.locator("#range")).to_have_text("No turns match")
    expect(page.locator("#editor")).to_be_hidden()


def test_page_shows_no_turn_before_token_is_entered(open_page, store):
    store.add_turn(build_turn("a latte"), 1)
    page = open_page("/review/")
    expect(page.get_by_role("alert")).to_contain_text("needs a token")
    expect(page.locator("#turns li")).to_have_count(0)
    page.keyboard.type(TOKEN)
    page.keyboard.press("Enter")
    expect_edited_turn(page, "a latte")
