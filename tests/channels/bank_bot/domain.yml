version: "3.1"

intents: [pay, balance, agent, inform, close_line, call_started, call_ended, key_0, key_1, key_2, key_pressed]
entities: [amount, account, key, reason]
actions: [action_balance, action_remind]

slots:
  amount:
    type: text
    influence_conversation: false
    mappings: [{type: from_entity, entity: amount}]
  pin:
    type: text
    influence_conversation: false
    mappings:
      - type: from_text
        conditions: [{active_loop: payment_form, requested_slot: pin}]
  account:
    type: text
    influence_conversation: false
    mappings: [{type: from_entity, entity: account}]
  last_text:
    type: text
    influence_conversation: false
    mappings: [{type: from_text}]

forms:
  payment_form:
    required_slots: [amount, pin, account]

responses:
  utter_welcome:
    - text: Hello.
  utter_default:
    - text: Pardon?
  utter_no_such_key:
    - text: No such key.
  utter_ask_amount:
    - text: How much?
  utter_ask_pin:
    - text: Your PIN?
      custom:
        sensitive: true
        dtmf: {length: 4}
  utter_ask_account:
    - text: From which account?
      buttons:
        - title: Checking account
          payload: /inform{{"account":"checking"}}
        - title: Savings account
          payload: /inform{{"account":"savings"}}
  utter_paid:
    - text: Paid from {account}.
  utter_transfer:
    - text: Connecting you.
      custom:
        transfer: "+1 (202) 555-0100"
  utter_closing:
    - text: We are closing.
      custom:
        hang_up: true
