"""One module a runtime: what it would start, with which words, variables and limits."""
