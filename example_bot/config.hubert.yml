# The pipeline of arXiv 2311.02482: Amazon Polly speaks the examples, HuBERT's frames are averaged, and the nearest
# neighbour decides. It needs AWS credentials and is billed; docs/hubert.md says why it is not the default.
#   rasa train --config config.hubert.yml
recipe: default.v1
assistant_id: corner_cafe
language: en

pipeline:
  # The paper stops at intents. These give the order form its entities, and classify typed messages.
  - name: rasa_audio_intent.AudioTranscriber
  - name: WhitespaceTokenizer
  - name: RegexFeaturizer
  - name: CountVectorsFeaturizer
    analyzer: char_wb
    min_ngram: 1
    max_ngram: 4
  - name: DIETClassifier
    epochs: 100
    constrain_similarities: true
  - name: EntitySynonymMapper
  - name: ResponseSelector
    epochs: 100
    constrain_similarities: true

  - name: rasa_audio_intent.AudioIntentClassifier
    synthesizer: polly
    encoder: facebook/hubert-large-ll60k
    method: nearest
  - name: FallbackClassifier
    threshold: 0.3
    ambiguity_threshold: 0.1

policies:
  - name: RulePolicy
