version: "3.1"
nlu:
  - intent: order
    examples: |
      - I'd like a [latte](drink)
      - can I get a [tea](drink)
      - could I get a [hot chocolate](drink) please
  - intent: inform
    examples: |
      - [small](size)
      - [large](size)
      - a [large](size) one
  - intent: hours
    examples: |
      - when are you open
      - what time do you close
  - intent: menu
    examples: |
      - what's on the menu
      - what do you sell
  - intent: pay
    examples: |
      - I want to pay
      - pay my bill
  - intent: agent
    examples: |
      - talk to a person
      - get me an agent
  - intent: goodbye
    examples: |
      - goodbye
      - see you later
  - lookup: drink
    examples: |
      - latte
      - tea
      - hot chocolate
  - lookup: size
    examples: |
      - small
      - large
