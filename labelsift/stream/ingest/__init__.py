"""Writing decoded records into a store."""
