"""Renders evaluation metrics as a text summary and as a self-contained HTML page."""

import base64
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rasa_audio_intent.evaluation.metrics import Metrics
from rasa_audio_intent.evaluation.results import CaseResult
from rasa_audio_intent.text.examples import FALLBACK_INTENT

HEADLINE_TITLES = {
    "accuracy": "Accuracy",
    "in_scope_right": "In scope, correct",
    "in_scope_intent_right": "In scope, intent only",
    "in_scope_rejected": "In scope, rejected",
    "out_of_scope_rejected": "Out of scope, rejected",
}


def format_summary(metrics: Metrics) -> str:
    lines = [caveat] if (caveat := _format_caveat(metrics)) else []
    for title, proportion in _select_headlines(metrics):
        interval = f"95% interval {_format_percent(proportion['low'])} to {_format_percent(proportion['high'])}"
        counts = f"{proportion['count']} of {proportion['of']}"
        lines.append(f"{title:<24}{_format_percent(proportion['share']):>6}  ({counts}; {interval})")
    lines.append(
        "{:<24}median {median:.0f} ms, 95th percentile {p95:.0f} ms".format("Latency", **metrics["latency_ms"])
    )
    if similar_pairs := metrics["sound_alike"]:
        lines += [
            "Intents that sound most alike:",
            *(f"  {pair['score']:.2f}  {' and '.join(pair['intents'])}" for pair in similar_pairs),
        ]
    return "\n".join(lines)


def render_html_report(metrics: Metrics, results: Sequence[CaseResult]) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"format_percent": _format_percent, "encode_audio_url": _encode_audio_url}
    errors = [result for result in results if not result.is_correct]
    # By severity: confident misclassifications first, rejections last.
    errors.sort(key=lambda result: (result.predicted_intent == FALLBACK_INTENT, -result.prediction.confidence))
    return templates.get_template("report.html").render(
        metrics,
        caveat=_format_caveat(metrics),
        headlines=_select_headlines(metrics),
        intent_names=sorted(metrics["intents"], key=lambda name: (name == FALLBACK_INTENT, name)),
        errors=errors,
    )


def _select_headlines(metrics: Metrics) -> list[tuple[str, Metrics]]:
    """Return (title, proportion) pairs, omitting a proportion that is None or duplicates a broader one."""
    broader_keys = {"in_scope_right": "accuracy", "in_scope_intent_right": "in_scope_right"}
    return [
        (title, metrics[key])
        for key, title in HEADLINE_TITLES.items()
        if metrics[key] and not (key in broader_keys and metrics[key] == metrics[broader_keys[key]])
    ]


def _format_caveat(metrics: Metrics) -> str:
    if not (synthetic := metrics["synthetic"]):
        return ""
    untested_intents = ", ".join(synthetic["untested_intents"])
    return (
        f"These figures are synthetic: a bank was trained without some examples and without the voice "
        f"{synthetic['voice']}, which then synthesized them. Real callers will differ, and entities are not scored."
        + (f" Not tested, for lack of a second example: {untested_intents}." if untested_intents else "")
    )


def _format_percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.1%}"


def _encode_audio_url(result: CaseResult) -> str:
    return "data:audio/mpeg;base64," + base64.b64encode(result.case.load_clip().to_bytes("MP3")).decode()
