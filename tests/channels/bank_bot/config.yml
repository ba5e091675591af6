recipe: default.v1
assistant_id: bank
language: en

pipeline:
  - name: rasa_audio_intent.AudioTranscriber
  - name: WhitespaceTokenizer
  - name: RegexEntityExtractor
    use_word_boundaries: false
  - name: rasa_audio_intent.AudioIntentClassifier

policies:
  - name: RulePolicy
