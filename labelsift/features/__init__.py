"""Text to cleaned text, hashed n-grams, Vowpal Wabbit lines, writing systems and embeddings."""
