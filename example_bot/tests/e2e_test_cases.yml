# rasa-audio test models tests
test_cases:
  - test_case: Order a drink
    steps:
      - utter: utter_welcome
      - user: Could I get a hot chocolate, please?
      - slot_was_set:
          - drink: hot chocolate
      - utter: utter_ask_size
      - user: A large one.
      - utter: utter_ask_name
      - user: Maria.
      - bot: One large hot chocolate for Maria. Is that right?
      - user: Yes.
      - bot: Your hot chocolate will be ready in five minutes.

  - test_case: Order with a synonym
    steps:
      - user: I'll have a big cappuccino.
      - slot_was_set:
          - size: large
          - drink: cappuccino

  - test_case: Order two of a drink
    steps:
      - user: Two lattes.
      - user: Small.
      - user: My name is Peter.
      - bot: Two small lattes for Peter. Is that right?

  - test_case: Order two different drinks
    steps:
      - user: I'd like a large latte and a small tea.
      - user: My name is Peter.
      - bot: One small tea and a large latte for Peter. Is that right?
      - user: Yes.
      - bot: Your drinks will be ready in five minutes.

  - test_case: Decline the order
    steps:
      - user: I'll have a big cappuccino.
      - user: My name is Peter.
      - user: No, that's wrong.
      - bot: All right, I've dropped that order.

  - test_case: Correct the size at the confirmation
    steps:
      - user: I'll have a big cappuccino.
      - user: My name is Peter.
      - user: Make it a small one.
      - bot: One small cappuccino for Peter. Is that right?

  - test_case: A sentence is not a name
    steps:
      - user: I'll have a big cappuccino.
      - user: Who won the football match last night?
      - slot_was_not_set:
          - name
      - utter: utter_default
      - utter: utter_ask_name

  - test_case: Repeat the question after an answer that does not fit
    steps:
      - user: Could I get a hot chocolate, please?
      - user: Yes.
      - utter: utter_default
      - utter: utter_ask_size

  - test_case: Repeat the opening question after a fallback
    steps:
      - user: Who won the football match last night?
      - bot: Sorry, I didn't get that. What can I get you?

  - test_case: Answer a question during an order
    steps:
      - user: Could I get a hot chocolate, please?
      - user: How late do you stay open?
      - utter: utter_faq/hours
      - utter: utter_ask_size

  - test_case: Cancel at the name question
    steps:
      - user: I'll have a big cappuccino.
      - user: Never mind.
      - slot_was_not_set:
          - name
      - utter: utter_cancelled

  - test_case: Order ahead with a spoken phone number
    steps:
      - user: I want to order ahead.
      - utter: utter_ask_drink
      - user: I'll have a big cappuccino.
      - user: My name is Peter.
      - utter: utter_ask_pickup_time
      - user: At 4:15 pm.
      - slot_was_set:
          - pickup_time: 4:15 pm
      - user: 415-555-0122
      - slot_was_set:
          - phone_number: 415-555-0122
      - user: Yes.
      - bot: Your order will be ready at 4:15 pm.

  - test_case: Order ahead with a phone number on the keypad
    steps:
      - user: I want to order ahead.
      - user: I'll have a big cappuccino.
      - user: My name is Peter.
      - user: At 4:15 pm.
      - utter: utter_ask_phone_number
      - keys: "4155550122"
      - bot: One large cappuccino for Peter at 4:15 pm, phone number 415-555-0122. Is that right?

  - test_case: Ask for a person during an order
    steps:
      - user: Could I get a hot chocolate, please?
      - user: I want to speak to a real person.
      - utter: utter_transfer

  - test_case: Key 0 transfers the call
    steps:
      - keys: "0"
      - utter: utter_transfer

  - test_case: Key 1 gives the opening hours
    steps:
      - keys: "1"
      - utter: utter_hours

  - test_case: Prompt a silent caller
    steps:
      - user: Could I get a hot chocolate, please?
      - silence: 11
      - utter: utter_still_there
      - utter: utter_ask_size

  - test_case: Ask for the address
    steps:
      - user: Where is the cafe?
      - utter: utter_faq/address

  - test_case: Ask for the menu
    steps:
      - user: What kind of drinks do you serve?
      - utter: utter_faq/menu

  - test_case: Say goodbye
    steps:
      - user: Okay, goodbye.
      - utter: utter_goodbye
