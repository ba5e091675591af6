version: "3.1"

rules:
  - rule: Answer the phone
    steps:
      - intent: call_started
      - action: utter_welcome

  - rule: Greet
    steps:
      - intent: greet
      - action: utter_welcome

  - rule: Say goodbye and hang up
    steps:
      - intent: goodbye
      - action: utter_goodbye
      - action: action_restart
    wait_for_user_input: false

  - rule: Transfer the call to a person
    steps:
      - or:
          - intent: human
          - intent: key_0
      - action: utter_transfer
      - action: action_restart
    wait_for_user_input: false

  - rule: Accept thanks
    steps:
      - intent: thanks
      - action: utter_no_problem

  - rule: Explain what the bot does
    steps:
      - intent: help
      - action: utter_help

  - rule: Answer a question
    steps:
      - intent: faq
      - action: utter_faq

  - rule: Key 1 gives the opening hours
    steps:
      - intent: key_1
      - action: utter_hours

  - rule: Any other key gives help
    steps:
      - intent: key_pressed
      - action: utter_help

  - rule: Prompt a silent caller
    steps:
      - intent: caller_silent
      - action: utter_still_there

  - rule: Ask again when not understood
    steps:
      - intent: nlu_fallback
      - action: utter_default

  - rule: Take a yes or no outside an order
    condition:
      - active_loop: null
    steps:
      - or:
          - intent: affirm
          - intent: deny
      - action: utter_anything_else

  - rule: Start an order
    condition:
      - active_loop: null
    steps:
      - or:
          - intent: order
          - intent: inform
      - action: order_form
      - active_loop: order_form

  # Restarting empties the slots for the next order, with no action server.
  - rule: Finish an order
    condition:
      - active_loop: order_form
    steps:
      - action: order_form
      - active_loop: null
      - slot_was_set:
          - requested_slot: null
      - action: utter_order_result
      - action: action_restart
    wait_for_user_input: false

  - rule: Start an order for later
    condition:
      - active_loop: null
    steps:
      - intent: order_ahead
      - action: pickup_form
      - active_loop: pickup_form

  - rule: Finish an order for later
    condition:
      - active_loop: pickup_form
    steps:
      - action: pickup_form
      - active_loop: null
      - slot_was_set:
          - requested_slot: null
      - action: utter_pickup_result
      - action: action_restart
    wait_for_user_input: false

  # Without these two, Rasa's own fallback would apply, which does not return to the form.
  - rule: Repeat the question of order_form after an answer that does not fit
    condition:
      - active_loop: order_form
    steps:
      - or:
          - intent: affirm
          - intent: deny
          - intent: inform
          - intent: order
          - intent: order_ahead
      - action: utter_default
      - action: order_form
      - active_loop: order_form

  - rule: Repeat the question of pickup_form after an answer that does not fit
    condition:
      - active_loop: pickup_form
    steps:
      - or:
          - intent: affirm
          - intent: deny
          - intent: inform
          - intent: order
          - intent: order_ahead
      - action: utter_default
      - action: pickup_form
      - active_loop: pickup_form

  - rule: Cancel an order
    steps:
      - intent: cancel
      - action: utter_cancelled
      - action: action_restart
    wait_for_user_input: false

  - rule: Forget an unfinished order when the caller hangs up
    steps:
      - intent: call_ended
      - action: action_restart
    wait_for_user_input: false
