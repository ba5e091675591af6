version: "3.1"

intents:
  - greet
  - goodbye
  - thanks
  - help
  - order
  - order_ahead
  - inform
  - affirm
  - deny
  - cancel
  - human
  - faq
  # A live call sends these itself, so they have no examples.
  - call_started
  - call_ended
  - caller_silent
  - key_0
  - key_1
  - key_pressed

entities:
  - drink
  - size
  - quantity
  - other_drinks
  - name
  - pickup_time
  - phone_number

slots:
  drink:
    type: text
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: drink
  size:
    type: text
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: size
  quantity:
    type: text
    initial_value: One
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: quantity
  other_drinks:
    type: text
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: other_drinks
  name:
    type: text
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: name
        not_intent: [cancel, goodbye, help, human, faq]
        conditions:
          - active_loop: order_form
            requested_slot: name
          - active_loop: pickup_form
            requested_slot: name
  pickup_time:
    type: text
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: pickup_time
        not_intent: faq
  phone_number:
    type: text
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: phone_number
  confirmed:
    type: bool
    influence_conversation: false
    mappings:
      - type: from_intent
        intent: affirm
        value: true
        conditions: &confirming
          - active_loop: order_form
            requested_slot: confirmed
          - active_loop: pickup_form
            requested_slot: confirmed
      - type: from_intent
        intent: deny
        value: false
        conditions: *confirming

forms:
  order_form:
    required_slots: [drink, size, name, confirmed]
  pickup_form:
    required_slots: [drink, size, name, pickup_time, phone_number, confirmed]

responses:
  utter_welcome:
    - text: Welcome to the Corner Cafe. What can I get you today?
  utter_help:
    - text: You can order a drink, or ask about our hours, our address or the menu. On a keypad, press 1 for our hours.
  utter_no_problem:
    - text: You're welcome.
  utter_anything_else:
    - text: All right. Tell me if you need anything.
  utter_goodbye:
    - text: Thanks for calling. Goodbye!
      custom:
        hang_up: true
  utter_transfer:
    - text: One moment, I'll put you through to the counter.
      custom:
        transfer: "+12025550100"
  # Rasa also says this when no rule applies. A form repeats its own question afterwards.
  utter_default:
    - condition:
        - type: slot
          name: requested_slot
          value: null
      text: Sorry, I didn't get that. What can I get you?
    - text: Sorry, I didn't get that.
  utter_still_there:
    - text: Are you still there?
  utter_ask_drink:
    - text: Which drink would you like?
  utter_ask_size:
    - text: What size? Small, medium or large?
  utter_ask_name:
    - text: What name shall I put on the cup?
  utter_ask_pickup_time:
    - text: What time will you pick it up?
  utter_ask_phone_number:
    - text: What's your phone number? Say it, or enter its ten digits on the keypad.
      custom:
        dtmf:
          length: 10
  utter_ask_confirmed:
    - condition:
        - &single_drink
          type: slot
          name: other_drinks
          value: null
      text: "{quantity} {size} {drink} for {name}. Is that right?"
    - text: "{quantity} {size} {drink} and {other_drinks} for {name}. Is that right?"
  utter_ask_pickup_form_confirmed:
    - condition: [*single_drink]
      text: "{quantity} {size} {drink} for {name} at {pickup_time}, phone number {phone_number}. Is that right?"
    - text: >-
        {quantity} {size} {drink} and {other_drinks} for {name} at {pickup_time}, phone number {phone_number}.
        Is that right?
  utter_order_result:
    - condition:
        - &confirmed
          type: slot
          name: confirmed
          value: true
        - *single_drink
      text: Your {drink} will be ready in five minutes.
    - condition:
        - type: slot
          name: confirmed
          value: false
      text: All right, I've dropped that order.
    - text: Your drinks will be ready in five minutes.
  utter_pickup_result:
    - condition: [*confirmed]
      text: Your order will be ready at {pickup_time}.
    - text: All right, I've dropped that order.
  utter_cancelled:
    - text: All right, I've dropped that order.
  utter_hours: &hours
    - text: We're open every day from seven in the morning until six.
  utter_faq/hours: *hours
  utter_faq/address:
    - text: We're at twelve Market Street, next to the station.
  utter_faq/menu:
    - text: We have espresso, americano, cappuccino, latte, mocha, flat white, tea and hot chocolate.

session_config:
  session_expiration_time: 60
  carry_over_slots_to_new_session: false
