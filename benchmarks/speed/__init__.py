"""Times the plugin against faster-whisper + DIET, in one run on the same cores."""
