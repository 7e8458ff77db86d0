"""One module an engine: its flags, its defaults by version and its log lines."""
