ollama_context: 8192
