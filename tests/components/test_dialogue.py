"""The dialogue context, from a tracker and through a trained bot with a form."""

import asyncio
import json

import pytest
from rasa.core.agent import Agent
from rasa.model_training import train
from rasa.shared.core.domain import Domain
from rasa.shared.core.events import ActiveLoop, BotUttered, SlotSet, UserUttered
from rasa.shared.core.trackers import DialogueStateTracker

from rasa_audio_intent import handle_audio, parse_audio
from rasa_audio_intent.components.dialogue import build_dialogue_context
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, Button
from tests import bots

DOMAIN = """
version: "3.1"
intents: [start, inform, human_agent]
entities: [phone, amount]
slots:
  phone: {type: any, mappings: [{type: from_entity, entity: phone, not_intent: human_agent}]}
  amount: {type: any, mappings: [{type: from_entity, entity: amount, intent: inform}]}
  street:
    type: any
    mappings: [{type: from_text, conditions: [{active_loop: details, requested_slot: street}]}]
forms:
  details: {required_slots: [phone, amount, street]}
responses:
  utter_ask_phone: [{text: "Your number?"}]
  utter_ask_amount: [{text: "How much?"}]
  utter_ask_street: [{text: Please spell the street.}]
  utter_done: [{text: "{phone} {amount} {street}"}]
"""
RULES = """
version: "3.1"
rules:
- {rule: start, steps: [{intent: start}, {action: details}, {active_loop: details}]}
- rule: submit
  condition: [{active_loop: details}]
  steps: [{action: details}, {active_loop: null}, {action: utter_done}]
"""
INTENTS = {
    "start": ["I want to register"],
    "inform": ["my number is [312-555-0172](phone)", "[$50](amount)"],
    "human_agent": ["agent", "let me talk to a person"],
}


def build_context(*events):
    domain = Domain.from_yaml(DOMAIN)
    return build_dialogue_context(DialogueStateTracker.from_events("caller", list(events), domain.slots), domain)


def test_context_has_mappings_buttons_and_hints_across_fallback():
    context = build_context(
        ActiveLoop("details"),
        SlotSet("requested_slot", "amount"),
        BotUttered("How much?", {"buttons": [{"title": "All of it", "payload": '/pay_all{"a": 1}'}]}),
        BotUttered(None, {"custom": {"hints": ["the minimum", 20, None]}}),
        UserUttered("purple", {"name": "nlu_fallback"}),
        BotUttered("Sorry?"),
    )
    assert (context.active_form, context.requested_slot, context.prompt) == ("details", "amount", "How much? Sorry?")
    assert (context.expected_entities, context.required_intents) == (("amount",), ("inform",))
    assert (context.buttons, context.expected_intents) == ((Button("All of it", '/pay_all{"a": 1}'),), ("pay_all",))
    assert context.hints == ("the minimum", "20")


def test_question_outside_form_is_open_until_answered():
    question = BotUttered("Your number?", metadata={"utter_action": "utter_ask_phone"})
    assert build_context(question).expected_entities == ("phone",)
    assert build_context(question, UserUttered("agent", {"name": "human_agent"})) == EMPTY_CONTEXT


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    directory = tmp_path_factory.mktemp("form")
    regexes = [("regex", "phone", [r"\d{3}-\d{3}-\d{4}"]), ("regex", "amount", [r"\$\d+"])]
    pipeline = [
        {"name": bots.TRANSCRIBER},
        {"name": "WhitespaceTokenizer"},
        {"name": "RegexEntityExtractor"},
        {"name": bots.CLASSIFIER},
    ]
    config = {"assistant_id": "test", "language": "en", "pipeline": pipeline, "policies": [{"name": "RulePolicy"}]}
    files = {"domain": DOMAIN, "rules": RULES, "nlu": bots.format_nlu_yaml(INTENTS, regexes)}
    for name, content in {**files, "config": json.dumps({"recipe": "default.v1", **config})}.items():
        (directory / f"{name}.yml").write_text(content)
    with bots.change_directory(directory):
        return Agent.load(train("domain.yml", "config.yml", ["nlu.yml", "rules.yml"]).model)


def test_form_is_filled_by_voice_and_asks_again_for_short_number(agent, synthesize_clip):
    async def get_reply(text):
        turn = await handle_audio(agent, synthesize_clip(text), "caller")
        return turn.replies[-1]["text"] if turn.replies else None

    async def run_conversation():
        await agent.handle_text("/start", sender_id="caller")
        await get_reply("Five five five, oh one two two.")
        assert (await agent.tracker_store.retrieve("caller")).get_slot("phone") is None
        assert await get_reply("My number is four one five, five five five, oh one two two.") == "How much?"
        assert await get_reply("Ninety three.") == "Please spell the street."
        assert await get_reply("P, R, I, N, C, E.") == "415-555-0122 $93 PRINCE"

    asyncio.run(run_conversation())


def test_context_belongs_to_one_sender_and_parsing_changes_no_tracker(agent, synthesize_clip):
    async def run_parses():
        await agent.handle_text("/start", sender_id="first")
        await agent.handle_text('/inform{"phone": "415-555-0122"}', sender_id="first")
        events = list((await agent.tracker_store.retrieve("first")).events)
        clip = synthesize_clip("Ninety three.")
        answer, other = await asyncio.gather(parse_audio(agent, clip, "first"), parse_audio(agent, clip, "second"))
        assert (answer["text"], answer["intent"]["name"]) == ("$93", "inform")
        assert answer["audio"]["value_confidence"]["amount"] > 0.5
        assert (other["text"], other["entities"]) == ("93", [])
        request = await parse_audio(agent, synthesize_clip("Let me talk to a person."), "first")
        assert request["intent"]["name"] == "human_agent"
        assert list((await agent.tracker_store.retrieve("first")).events) == events
        assert not await agent.tracker_store.exists("second")

    asyncio.run(run_parses())
