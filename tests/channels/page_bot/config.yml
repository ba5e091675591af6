# The bot of the capture tests and the browser tests.
recipe: default.v1
assistant_id: page_tests
language: en
policies:
  - name: RulePolicy
pipeline:
  - name: rasa_audio_intent.AudioTranscriber
  - name: WhitespaceTokenizer
  - name: RegexEntityExtractor
  - name: rasa_audio_intent.AudioIntentClassifier
