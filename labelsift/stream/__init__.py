"""Bytes to examples: file readers, service decoders, live connections and the ingester."""
