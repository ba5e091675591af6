"""Rules that accept, correct or reject a method's prediction, based on the words of the utterance."""
