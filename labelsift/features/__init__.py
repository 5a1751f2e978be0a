"""Cleaned texts to hashed n-grams and embeddings."""
