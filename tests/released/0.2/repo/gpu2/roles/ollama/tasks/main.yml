- community.docker.docker_container:
    name: ollama
    image: ollama/ollama:0.24.0
    env: {OLLAMA_CONTEXT_LENGTH: "{{ ollama_context }}"}
