"""Lexical analysis of English utterances: the distinctions that sentence embeddings do not represent."""
