version: "3.1"

nlu:
  - intent: pay
    examples: |
      - I want to make a payment
      - pay my bill
      - I need to pay a bill
  - intent: balance
    examples: |
      - what is my balance
      - how much money do I have
  - intent: agent
    examples: |
      - let me talk to a person
      - I want to speak to an agent
  - intent: inform
    examples: |
      - [$40](amount)
      - [$125](amount) please
      - it is [$19.99](amount)
  - regex: amount
    examples: |
      - \$\d[\d,]*(?:\.\d\d)?

rules:
  - rule: Answer the phone
    steps: [{intent: call_started}, {action: utter_welcome}]
  - rule: End the call
    steps: [{intent: call_ended}]
  - rule: Report the balance
    steps:
      - or: [{intent: balance}, {intent: key_1}]
      - action: action_balance
  - rule: Schedule a reminder
    steps: [{intent: key_2}, {action: action_remind}]
  - rule: Take any other key
    steps: [{intent: key_pressed}, {action: utter_no_such_key}]
  - rule: Transfer to a person
    steps:
      - or: [{intent: agent}, {intent: key_0}]
      - action: utter_transfer
  - rule: Close the line
    steps: [{intent: close_line}, {action: utter_closing}]
  - rule: Start a payment
    steps: [{intent: pay}, {action: payment_form}, {active_loop: payment_form}]
  - rule: Finish a payment
    condition: [{active_loop: payment_form}]
    steps:
      - action: payment_form
      - active_loop: null
      - slot_was_set: [{requested_slot: null}]
      - action: utter_paid
