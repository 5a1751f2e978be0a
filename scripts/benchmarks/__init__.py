"""The benchmarks behind docs/benchmarks.md. Only they read `gold`; the product gets files without it."""
