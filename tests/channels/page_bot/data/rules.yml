version: "3.1"
rules:
  - {rule: Answer, steps: [intent: call_started, action: utter_welcome]}
  - {rule: Fallback, steps: [intent: nlu_fallback, action: utter_default]}
  - {rule: Hours, steps: [intent: hours, action: utter_hours]}
  - {rule: Menu, steps: [intent: menu, action: utter_menu]}
  - {rule: Pay, steps: [intent: pay, action: utter_pay]}
  - {rule: Transfer, steps: [intent: agent, action: utter_agent]}
  - {rule: Hang up, steps: [intent: goodbye, action: utter_goodbye]}
  - {rule: Start an order, steps: [intent: order, action: order_form, active_loop: order_form]}
  - rule: Finish an order
    condition: [active_loop: order_form]
    steps: [action: order_form, active_loop: null, slot_was_set: [requested_slot: null], action: utter_done]
  - rule: Discard an unfinished order
    steps: [intent: call_ended, action: action_restart]
    wait_for_user_input: false
