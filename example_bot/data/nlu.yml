version: "3.1"

nlu:
  - intent: greet
    examples: |
      - hello
      - hi there
      - hey
      - good morning
      - good afternoon

  - intent: goodbye
    examples: |
      - goodbye
      - bye
      - see you later
      - that's all, bye
      - have a nice day

  - intent: thanks
    examples: |
      - thank you
      - thanks
      - thanks a lot
      - thank you very much

  - intent: help
    examples: |
      - help
      - what can you do
      - how does this work
      - what can I ask you

  - intent: order
    examples: |
      - I'd like to order
      - can I get a coffee
      - I want something to drink
      - I'd like a [latte](drink)
      - can I have a [large](size) [cappuccino](drink)
      - a [small](size) [americano](drink) please
      - I'll take a [medium](size) [flat white](drink)
      - could you make me an [espresso](drink)
      - get me a [big](size) [hot chocolate](drink)
      - I would like to order a [mocha](drink) please
      - a [latte](drink)
      - one [cappuccino](drink)
      - [two](quantity) [lattes](drink)
      - can I get [three](quantity) [small](size) [teas](drink)
      - [a mocha](other_drinks) and an [espresso](drink) please

  - intent: order_ahead
    examples: |
      - I'd like to order ahead
      - can I order for later
      - I want to schedule a pickup
      - I'd like to pick up a [latte](drink) later
      - can I pre-order a [tea](drink) for pickup
      - have a [mocha](drink) ready for pickup at [9:15 am](pickup_time)

  - intent: inform
    examples: |
      - [small](size)
      - [medium](size)
      - [large](size)
      - a [large](size) one please
      - make it [medium](size)
      - just a [regular](size) one
      - [latte](drink)
      - [cappuccino](drink)
      - [espresso](drink)
      - [tea](drink)
      - my name is [Robin](name)
      - it's for [Alex](name)
      - [Jordan](name)
      - [4:30 pm](pickup_time)
      - at [8 am](pickup_time) please
      - [312-555-0172](phone_number)
      - my number is [646-555-0139](phone_number)

  - intent: affirm
    examples: |
      - yes
      - yeah
      - yes please
      - that's right
      - correct
      - sure

  - intent: deny
    examples: |
      - no
      - nope
      - no thanks
      - that's wrong
      - that's not right

  - intent: cancel
    examples: |
      - cancel
      - cancel my order
      - never mind
      - forget it
      - I changed my mind

  - intent: human
    examples: |
      - operator
      - agent
      - can I talk to a person
      - let me speak to someone
      - put me through to the barista

  - intent: faq/hours
    examples: |
      - when are you open
      - what are your opening hours
      - what time do you close
      - are you open on sunday
      - are you open late
      - how long are you open today

  - intent: faq/address
    examples: |
      - where are you
      - what's your address
      - how do I get there
      - where can I find the cafe

  - intent: faq/menu
    examples: |
      - what's on the menu
      - what drinks do you have
      - what do you sell
      - which kinds of coffee are there

  - lookup: drink
    examples: |
      - espresso
      - americano
      - cappuccino
      - latte
      - mocha
      - flat white
      - tea
      - hot chocolate
      - cocoa
      - espressos
      - americanos
      - cappuccinos
      - lattes
      - mochas
      - flat whites
      - teas
      - hot chocolates

  - lookup: size
    examples: |
      - small
      - medium
      - large
      - regular
      - big

  # A number before the last drink of a sentence. Before a plural, "to" is the homophone of "two".
  - regex: quantity
    examples: |
      - \b(?:one|two|three|four|five|six|seven|eight|nine|ten|\d\d?)(?= (?:\w+ )?(?:espresso|americano|cappuccino|latte|mocha|flat white|tea|hot chocolate|cocoa)(?!.*\b(?:espresso|americano|cappuccino|latte|mocha|flat white|tea|hot chocolate|cocoa)))
      - \btoo?(?= (?:small |medium |large )?(?:espresso|americano|cappuccino|latte|mocha|flat white|tea|hot chocolate|cocoa)s\b(?!.*\b(?:espresso|americano|cappuccino|latte|mocha|flat white|tea|hot chocolate|cocoa)))

  # A slot keeps an entity's last value, so the drinks before the last one are a single entity, in the caller's words.
  - regex: other_drinks
    examples: |
      - \b(?:(?:an?|one|two|three|four|five|six|seven|eight|nine|ten|\d\d?) )?(?:(?:small|medium|large|regular|big) )?(?:espresso|americano|cappuccino|latte|mocha|flat white|tea|hot chocolate|cocoa).*(?= and .*\b(?:espresso|americano|cappuccino|latte|mocha|flat white|tea|hot chocolate|cocoa))

  # No list holds every name. A name follows an introduction, or stands alone and is not a word that the bot knows.
  - regex: name
    examples: |
      - (?:(?<=name is )|(?<=name's )|(?<=call me ))[^\W\d][\w'-]+
      - (?:(?<=\bit's )|(?<=\bi'm )|(?<=\bfor )|(?<=\bthis is ))(?-i:[A-Z])[\w'-]+
      - ^(?!(?:i|it|for|this|yes|yeah|yep|sure|correct|right|ok|okay|no|nope|hello|hi|hey|bye|goodbye|thanks|help|cancel|stop|wait|operator|agent|menu|what|why|sorry|pardon|um+|uh+|hm+|small|medium|large|regular|big|noon)\b|(?:espresso|americano|cappuccino|latte|mocha|flat white|tea|hot chocolate|cocoa)s?\b)[^\W\d][\w'-]+(?: (?-i:[A-Z])[\w'-]+)?(?=\W*$)

  - regex: pickup_time
    examples: |
      - \b\d{1,2}:\d{2}(?: ?[ap]m)?|\b\d{1,2} ?[ap]m\b|\bnoon\b

  # The first form is spoken, and the second is entered on the keypad.
  - regex: phone_number
    examples: |
      - \b\d{3}-\d{3}-\d{4}\b|\b\d{10}\b

  - synonym: two
    examples: |
      - to
      - too

  - synonym: hot chocolate
    examples: |
      - cocoa

  - synonym: medium
    examples: |
      - regular

  - synonym: large
    examples: |
      - big
