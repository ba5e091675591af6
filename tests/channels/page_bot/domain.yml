version: "3.1"
intents: [order, inform, hours, menu, pay, agent, goodbye, call_started, call_ended]
entities: [drink, size]

slots:
  size:
    type: text
    influence_conversation: false
    mappings: [{type: from_entity, entity: size}]
  name:
    type: text
    influence_conversation: false
    mappings:
      - type: from_text
        conditions: [{active_loop: order_form, requested_slot: name}]

forms:
  order_form:
    required_slots: [size, name]

responses:
  utter_welcome: [{text: "Welcome to the cafe."}]
  utter_default: [{text: "Sorry, I didn't get that."}]
  utter_hours: [{text: "We're open until six."}]
  utter_ask_size: [{text: "What size would you like?"}]
  utter_ask_name: [{text: "What name shall I put on the cup?"}]
  utter_done: [{text: "A {size} one for {name}, coming up."}]
  utter_menu: [{text: "We have tea and coffee.", buttons: [{title: Opening hours, payload: /hours}]}]
  utter_pay: [{text: "What is your password?", custom: {sensitive: true}}]
  utter_agent: [{text: "One moment.", custom: {transfer: "+12025550100"}}]
  utter_goodbye: [{text: "Thanks for calling, and have a nice day.", custom: {hang_up: true}}]
