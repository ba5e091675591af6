recipe: default.v1
assistant_id: corner_cafe
language: en

pipeline:
  - name: rasa_audio_intent.AudioTranscriber
  - name: WhitespaceTokenizer
  # Lookup tables and regexes cover this bot's entities. For free-form ones, put your featurizers and DIETClassifier here.
  - name: RegexEntityExtractor
  - name: EntitySynonymMapper
  # With no classifier above it, this one takes typed messages too.
  - name: rasa_audio_intent.AudioIntentClassifier
  - name: FallbackClassifier
    threshold: 0.3
    ambiguity_threshold: 0.1

policies:
  - name: RulePolicy
