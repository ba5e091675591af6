# Uploads, the WebSocket and the page, under /webhooks/audio/. Before `rasa run` or `rasa shell`:
#   export AUDIO_TOKEN=$(openssl rand -hex 16)
rasa_audio_intent.AudioInput:
  token: ${AUDIO_TOKEN}

# rasa_audio_intent.TwilioStreamInput:
#   auth_token: ${TWILIO_AUTH_TOKEN}
#   public_url: https://bot.example.org

# rasa_audio_intent.AudioSocketInput:
#   port: 9092
