"""Counts the replies that keep every value when Piper speaks them and faster-whisper transcribes them.

The replies are generated from seeded random values. The scorer uses Whisper's number normalizer and none of the
plugin's value formats. Usage: `python -m benchmarks.spoken_replies [--models base.en small.en]`; each further model
transcribes only the replies that the previous ones missed.
"""

import argparse
import datetime
import random
import re
from dataclasses import dataclass

import numpy as np
from transformers.models.whisper.english_normalizer import EnglishNumberNormalizer

from benchmarks.cascade import CascadeRecognizer
from rasa_audio_intent import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.options import Options
from rasa_audio_intent.tts.replies import ReplySpeaker

REPLY_COUNT = 100
TEMPLATES = (
    "Your checking balance is {amount}.",
    "The adjustment on your statement was {negative_amount}.",
    "We received {amount} on {date}.",
    "A payment of **{amount}** is due {date}.",
    "Your appointment is on {date} at {time}.",
    "The driver will arrive at {time}.",
    "Your verification code is {digits}.",
    "Please quote reference {code} when you call.",
    "We charged {amount} to the card {masked_number}.",
    "You can reach the branch on {phone_number}.",
    "Order #{digits} ships on {date}.",
    "The refund comes to {amount}, including tax.",
    "Your table is booked for {time}. See you then!",
    "The policy expires on {date}.",
    "Your booking {code} is confirmed.",
    "## Summary\n- Total: {amount}\n- Pickup: {time}",
    "The account {masked_number} now stands at {negative_amount}.",
    "We will call {phone_number} before {time}.",
    "Your new PIN is {digits}. Keep it safe.",
    "The last login was {date}, at {time}.",
)
_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


@dataclass(frozen=True)
class Value:
    written_form: str
    pattern: str  # must occur in one of `normalize_transcript`'s results


def generate_value(kind: str, rng: random.Random) -> Value:
    if kind.endswith("amount"):
        dollars, cents = (
            rng.randint(1, rng.choice([99, 999, 9999])),
            rng.choice([0, rng.randint(1, 99), rng.randint(1, 99)]),
        )
        is_negative = kind == "negative_amount"
        cents_pattern = rf"(?:\.{cents:02}(?!\d)|(?: and)? ¢{cents}(?!\d))" if cents else r"(?:\.00)?(?!\d|\.\d)"
        sign_pattern = r"(?:-|minus |negative )" if is_negative else r"(?<!-)(?<!minus )"
        return Value(f"{'-' * is_negative}${dollars:,}.{cents:02}", rf"{sign_pattern}\${dollars}{cents_pattern}")
    if kind == "date":
        date = datetime.date(2026, 1, 1) + datetime.timedelta(rng.randrange(1000))
        layout = rng.choice(["%b %d", "%Y-%m-%d", "%m/%d/%Y", "%B %d, %Y", "%d %b %Y", "%a, %b %d"])
        month, day = f"{date:%B}".lower(), rf"{date.day}(?:st|nd|rd|th)?"
        year_pattern = f" {date.year}" if "%Y" in layout else ""
        return Value(f"{date:{layout}}", rf"\b(?:{month} {day}|{day}(?: of)? {month}){year_pattern}\b")
    if kind == "time":
        hour, minute = rng.randint(7, 22), rng.randrange(0, 60, 5)
        clock, meridiem = f"{hour % 12 or 12}:{minute:02}", "pm" if hour >= 12 else "am"
        forms = [f"{clock} {meridiem.upper()}", f"{clock}{meridiem}", *[f"{hour}:{minute:02}"] * (hour > 12)]
        minute_pattern = rf"[:. -]?{minute:02}" if minute else r"(?:[:.]00)?"
        return Value(rng.choice(forms), rf"(?<!\d){hour % 12 or 12}{minute_pattern} ?{meridiem[0]}[. ]?m")
    layout = {
        "digits": rng.choice(["####", "#####", "######"]),
        "code": rng.choice(["??####", "??-#####", "?##?#"]),
        "masked_number": rng.choice(["****####", "XXXX-####"]),
        "phone_number": rng.choice(["(312) 555-01##", "415-555-01##", "1-800-555-01##"]),
    }[kind]
    alphabets = {"#": "0123456789", "?": "ABCDEFGHJKLMNPQRSTUVWXYZ"}
    text = "".join(rng.choice(alphabets.get(character, character)) for character in layout)
    symbols = re.sub(r"\W", "", text[-4:] if kind == "masked_number" else text).lower()
    return Value(text, rf"(?<!\d)(?<!\d )\b{' ?'.join(symbols)}\b(?! \d)")


def generate_replies(seed: int) -> list[tuple[str, list[Value]]]:
    rng, replies = random.Random(seed), []
    for index in range(REPLY_COUNT):
        template = TEMPLATES[index % len(TEMPLATES)]
        values = {kind: generate_value(kind, rng) for kind in re.findall(r"{(\w+)}", template)}
        replies.append(
            (template.format(**{kind: value.written_form for kind, value in values.items()}), [*values.values()])
        )
    return replies


def normalize_transcript(transcript: str) -> tuple[str, str]:
    """Return the transcript with numbers as numerals, and with only single digits as numerals and no punctuation."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", transcript.lower())
    # The normalizer moves the currency before a number only if that has no sign.
    text = re.sub(r"\b(minus|negative) (\d[\d.]*) dollars?\b", r"\1 $\2", text)
    numbers = " ".join(
        EnglishNumberNormalizer()(re.sub(r"(?<=[a-z])-", " ", clause)) for clause in re.split(r"[,.!?](?:\s|$)", text)
    )
    words = [str(_DIGIT_WORDS.index(word)) if word in _DIGIT_WORDS else word for word in re.findall(r"[^\W_]+", text)]
    return numbers, " ".join(words)


def keeps_values(transcript: str, values: list[Value]) -> bool:
    forms = normalize_transcript(transcript)
    return all(any(re.search(value.pattern, form) for form in forms) for value in values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["base.en"])
    parser.add_argument("--voice", help="default: the default voice of replies")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    speaker, pause = ReplySpeaker(Options(), voice=args.voice), np.zeros(SAMPLE_RATE_HZ // 5, np.float32)
    replies, audio_by_text = generate_replies(args.seed), {}
    for model_size in args.models:
        transcribe_clip, missed_replies = CascadeRecognizer(model_size, normalize_text=str.strip), []
        for text, values in replies:
            if text not in audio_by_text:
                speech = [
                    speaker.submit_synthesis(sentence).result() for sentence in speaker.to_sentences({"text": text})
                ]
                audio_by_text[text] = np.concatenate([part for samples in speech for part in (pause, samples)])
            transcript = transcribe_clip(AudioClip(audio_by_text[text]))
            if not (is_kept := keeps_values(transcript, values)):
                missed_replies.append((text, values))
            print(f"{'kept' if is_kept else 'MISS'}\t{text!r}\t{transcript}", flush=True)
        replies = missed_replies
        print(f"After {model_size}: {REPLY_COUNT - len(replies)} of {REPLY_COUNT} keep every value.", flush=True)


if __name__ == "__main__":
    main()
