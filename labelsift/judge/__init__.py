"""Asking a language model for labels: the guide, the prompt, the client, and whom to ask."""
