import json

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from rasa_audio_intent import AudioClip
from tests.audio.files import FORMAT_ENCODERS
from tests.channels.pages.browser import MARKUP, PHONE, check_width_and_contrast, send_file, send_text
from tests.channels.server import TOKEN

SIZE_QUESTION, NAME_QUESTION = "What size would you like?", "What name shall I put on the cup?"
HOURS_REPLY = "We're open until six."
SILENT_CLIP = AudioClip(np.zeros(16000, np.float32))
# Exposes the page's latest WebSocket, and every Audio element that it plays.
SPY_SCRIPT = """
    window.WebSocket = class extends WebSocket { constructor(url) { super(url); window.socket = this; } };
    const { play } = Audio.prototype;
    Audio.prototype.play = function () { window.playedAudio = this; return play.call(this); };
"""


@pytest.fixture
def page(blank_page, open_page, microphone_path):
    microphone_path.write_bytes(SILENT_CLIP.to_bytes())
    blank_page.add_init_script(SPY_SCRIPT)
    return open_page()


def concatenate_with_silence(*clips, silence_seconds):
    return AudioClip(np.concatenate([np.pad(clip.samples, (round(16000 * silence_seconds), 0)) for clip in clips]))


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_reply(page, text):
    expect(page.locator(".bot").last).to_contain_text(text)


def start_order(page):
    send_text(page, "I'd like a latte")
    expect_reply(page, SIZE_QUESTION)


def get_sender(page):
    return page.evaluate("() => sessionStorage.getItem('sender')")


def test_spoken_order_fills_form_and_shows_name_as_accepted(page, synthesize_clip, microphone_path, save_screenshot):
    utterances = "Could I get a hot chocolate, please?", "A large one.", "Maria."
    microphone_path.write_bytes(
        concatenate_with_silence(*map(synthesize_clip, utterances), silence_seconds=2).to_bytes()
    )
    page.set_viewport_size({"width": 740, "height": 720})
    assert TOKEN not in page.url
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".bot").last).to_contain_text("A large one for Maria", ignore_case=True)
    order, name = page.locator(".caller").first, page.locator(".caller").last
    expect(order.locator(".intent")).to_have_text("order")
    expect(order.locator(".entity")).to_have_text("drink: hot chocolate")
    expect(order.locator(".confidence")).to_contain_text("%")
    expect(order.locator(".time")).to_contain_text(" ms")
    expect(name.locator(".accepted")).to_have_text("accepted as name")
    expect(name).not_to_contain_text("nlu_fallback")
    expect(page.locator(".rejected")).to_have_count(0)
    save_screenshot("talk")
    order.get_by_text("Nearest examples").press("Enter")
    expect(order.locator("li").first).to_be_visible()
    page.set_viewport_size(PHONE)
    check_width_and_contrast(page)
    save_screenshot("talk_phone")


def test_rejected_answer_is_shown_as_failure_and_markup_name_as_accepted_text(page):
    start_order(page)
    send_text(page, "/nlu_fallback")
    expect(page.locator(".rejected")).to_have_count(1)
    send_text(page, "small")
    expect_reply(page, NAME_QUESTION)
    send_text(page, MARKUP)
    expect_reply(page, MARKUP)
    expect(page.locator(".transcript").last).to_have_text(MARKUP)
    expect(page.locator(".accepted")).to_have_text(["accepted as size", "accepted as name"])
    expect(page.locator(".rejected")).to_have_count(1)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize(("path", "message"), [("", "needs a token"), ("/#token=wrong€", "token is wrong")])
def test_bad_token_is_reported_on_load_and_enter_in_token_field_connects(open_page, path, message):
    page = open_page(path)
    expect(page.get_by_role("alert")).to_contain_text(message)
    page.keyboard.type(TOKEN)
    page.keyboard.press("Enter")
    expect_reply(page, "Welcome")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_label("Token")).to_be_hidden()


def test_corrected_token_in_address_bar_connects(open_page):
    expect(open_page("/#token=wrong").get_by_role("alert")).to_be_visible()
    page = open_page(f"/#token={TOKEN}")
    expect_reply(page, "Welcome")
    assert TOKEN not in page.url


def test_reload_continues_order_and_hang_up_ends_it(page, capture_server):
    start_order(page)
    sender = get_sender(page)
    page.reload()
    expect(page.get_by_role("button", name="Hang up")).to_be_visible()
    expect(page.locator(".bot")).to_have_text(["Welcome to the cafe.", SIZE_QUESTION])
    send_text(page, "small")
    expect_reply(page, NAME_QUESTION)
    assert capture_server.get_intents(sender) == ["call_started", "order", "inform"]
    click_button(page, "Hang up")
    expect(page.get_by_role("status")).to_have_text("Not connected")
    page.reload()
    expect(page.locator("#hint")).to_be_visible()


def test_lost_connection_is_reported_and_reconnect_continues_order(page):
    start_order(page)
    page.evaluate("() => socket.close()")
    expect(page.get_by_role("alert")).to_have_text("The connection was lost.")
    page.route("**/auth", lambda route: route.abort(), times=1)
    click_button(page, "Reconnect")
    expect(page.get_by_role("alert")).to_have_text("The server can't be reached.")
    click_button(page, "Reconnect")
    expect(page.get_by_role("button", name="Reconnect")).to_be_hidden()
    send_text(page, "small")
    expect(page.locator(".bot")).to_have_text(["Welcome to the cafe.", SIZE_QUESTION, NAME_QUESTION])


def test_worklet_failure_is_reported_and_retry_opens_microphone(page):
    # Playwright does not route a worklet's requests, so the first URL is replaced by one that gives 404.
    page.evaluate("""() => {
        AudioWorklet.prototype.addModule = function () {
            delete AudioWorklet.prototype.addModule;
            return this.addModule("page/missing.js");
        };
    }""")
    click_button(page, "Start call")
    expect(page.get_by_role("alert")).to_contain_text("audio worklet can't be loaded")
    start_order(page)
    click_button(page, "Use microphone")
    expect(page.get_by_role("button", name="Mute")).to_be_visible()


def test_server_decodes_files_that_browser_cannot(page, synthesize_clip, tmp_path):
    samples = synthesize_clip("What time do you close?").samples
    soundfile.write(stereo_path := tmp_path / "stereo.wav", np.stack([samples, -samples], axis=1), 16000)
    formats = "m4a lossless", "aiff", "phone wav GSM610", "phone wav IMA_ADPCM"
    contents = [*(FORMAT_ENCODERS[name](samples) for name in formats), stereo_path.read_bytes()]
    for turn_count, content in enumerate(contents, 1):
        send_file(page, content)
        expect(page.locator(".intent")).to_have_text(["hours"] * turn_count)


def test_file_of_noise_in_hands_free_mode_shows_no_speech(page):
    click_button(page, "Start call")
    expect(page.get_by_role("button", name="Mute")).to_be_visible()
    send_file(page, AudioClip(np.random.default_rng(0).normal(0, 0.05, 24000).astype(np.float32)).to_bytes())
    expect(page.locator(".note")).to_have_text("No speech was heard.")


def test_message_typed_during_goodbye_is_kept(page):
    send_text(page, "goodbye")
    expect_reply(page, "Thanks for calling")
    send_text(page, "when are you open")
    expect(page.get_by_text("The bot hung up.")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Not connected")
    expect(page.get_by_label("Message")).to_have_value("when are you open")
    click_button(page, "Send")
    expect_reply(page, HOURS_REPLY)


def test_double_click_sends_one_turn(page, capture_server):
    page.get_by_label("Message").fill("what do you sell")
    page.get_by_role("button", name="Send").dblclick()
    page.get_by_role("button", name="Opening hours").dblclick()
    expect_reply(page, HOURS_REPLY)
    start_order(page)
    assert capture_server.get_intents(get_sender(page)) == ["call_started", "menu", "hours", "order"]


def test_error_during_form_keeps_last_question_visible(page):
    page.set_viewport_size({**PHONE, "height": 420})
    start_order(page)
    send_text(page, "small")
    expect_reply(page, NAME_QUESTION)
    script = "() => { const data = new DataTransfer(); data.items.add(new File(['text'], 'a.wav')); return data; }"
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(script)})
    expect(page.get_by_role("alert")).to_contain_text("a.wav: ")
    expect(page.get_by_text(NAME_QUESTION)).to_be_in_viewport(ratio=1)


def test_phone_has_wide_text_field_and_working_mute_and_hang_up(page):
    page.set_viewport_size(PHONE)
    frames = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: frames.append(frame)))
    click_button(page, "Start call")
    for name in ("Mute", "Hang up"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    assert page.get_by_label("Message").bounding_box()["width"] > 0.65 * PHONE["width"]
    page.wait_for_timeout(200)
    click_button(page, "Mute")
    expect(page.get_by_role("status")).to_have_text("Muted")
    page.wait_for_timeout(200)
    assert any(isinstance(frame, bytes) for frame in frames)
    assert json.loads(frames[-1]) == {"type": "mode", "hands_free": False}
    click_button(page, "Hang up")
    expect(page.get_by_role("status")).to_have_text("Not connected")


def test_push_to_talk_turn_is_answered(page, synthesize_clip, microphone_path):
    microphone_path.write_bytes(concatenate_with_silence(synthesize_clip("Goodbye."), silence_seconds=1).to_bytes())
    page.get_by_label("Hands-free").uncheck()
    click_button(page, "Start call")
    page.get_by_role("button", name="Hold to talk").focus()
    page.keyboard.down("Space")
    page.wait_for_function("() => document.getElementById('level').value > -40")
    page.wait_for_timeout(1000)
    page.keyboard.up("Space")
    expect_reply(page, "Thanks for calling")


def test_turn_is_replayed_and_downloaded_without_capture(blank_page, server, synthesize_clip):
    page, clip = blank_page, synthesize_clip("What time do you close?")
    page.add_init_script(SPY_SCRIPT)
    page.goto(f"{server.url}/webhooks/audio/#token={TOKEN}")
    send_file(page, clip.to_bytes())
    click_button(page, "Replay")
    page.wait_for_function("() => playedAudio.currentTime > 0")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename.endswith(".wav")
    np.testing.assert_allclose(AudioClip.from_file(download.value.path()).samples, clip.samples, atol=2e-4)


def test_sensitive_answer_is_not_shown_or_replayable(page, synthesize_clip):
    send_text(page, "I want to pay")
    expect_reply(page, "What is your password?")
    send_file(page, synthesize_clip("Blue skies.").to_bytes())
    expect(page.locator(".note")).to_have_text("A sensitive answer is not shown.")
    expect(page.get_by_role("button", name="Replay")).to_have_count(0)
    assert "skies" not in page.content() + page.evaluate("() => JSON.stringify(sessionStorage)")


def test_transfer_shows_destination(page):
    send_text(page, "talk to a person")
    expect(page.locator(".note")).to_have_text("The bot transferred the call to +12025550100.")
