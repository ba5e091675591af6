"""Notices: the phrases that a channel speaks on its own, when the bot cannot."""

from dataclasses import dataclass, replace

from rasa_audio_intent.calls.settings import CallSettings


@dataclass(frozen=True)
class CallPhrases:
    """An empty phrase is not spoken."""

    locale: str  # for a provider's own synthesizer
    holding: tuple[str, ...]  # spoken in rotation while an action runs
    apology: str  # after a failed turn
    hold_on: str  # the reply to "hold on"
    failure: str  # spoken by the provider after a failed stream or transfer

    def list_synthesized_phrases(self) -> list[str]:
        return [phrase for phrase in (*self.holding, self.apology, self.hold_on) if phrase]


_PHRASES_BY_LANGUAGE = {
    "en": CallPhrases(
        "en-US",
        ("One moment, please.", "I'm still working on it.", "Thank you for waiting."),
        "Sorry, something went wrong on my side.",
        "Sure, take your time.",
        "Sorry, we cannot complete your call. Please try again later.",
    ),
    "de": CallPhrases(
        "de-DE",
        ("Einen Moment, bitte.", "Es dauert noch einen Augenblick."),
        "Entschuldigung, bei mir ist ein Fehler aufgetreten.",
        "Gern, lassen Sie sich Zeit.",
        "Leider können wir Ihren Anruf nicht fortsetzen. Bitte versuchen Sie es später noch einmal.",
    ),
    "es": CallPhrases(
        "es-ES",
        ("Un momento, por favor.", "Gracias por esperar."),
        "Lo siento, se ha producido un error.",
        "Claro, tómese su tiempo.",
        "Lo sentimos, no podemos completar su llamada. Inténtelo de nuevo más tarde.",
    ),
    "fr": CallPhrases(
        "fr-FR",
        ("Un instant, s'il vous plaît.", "Merci de patienter."),
        "Désolé, une erreur s'est produite.",
        "Bien sûr, prenez votre temps.",
        "Désolé, votre appel ne peut pas aboutir. Veuillez réessayer plus tard.",
    ),
}


def get_call_phrases(settings: CallSettings, language_code: str) -> CallPhrases:
    """Return the phrases of `settings`, with the defaults of `language_code` or else the English ones."""
    phrases = _PHRASES_BY_LANGUAGE.get(language_code, _PHRASES_BY_LANGUAGE["en"])
    return replace(
        phrases,
        holding=phrases.holding if settings.holding_phrase is None else (settings.holding_phrase,),
        apology=phrases.apology if settings.apology_phrase is None else settings.apology_phrase,
        hold_on=phrases.hold_on if settings.hold_on_phrase is None else settings.hold_on_phrase,
        failure=phrases.failure if settings.failure_phrase is None else settings.failure_phrase,
    )
