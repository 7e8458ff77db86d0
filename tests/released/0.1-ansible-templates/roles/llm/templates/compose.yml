services:
  embed:
    image: vllm/vllm-openai:v0.22.0
    command: ["{{ embedder }}", --max-model-len, "4096"]
