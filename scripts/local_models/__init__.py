"""Gets llama-server and open models, for `scripts/try` and for CI."""
