services:
  chat:
    image: vllm/vllm-openai:v0.22.0
    command: org/chat --max-model-len ${WINDOW:-8192} --gpu-memory-utilization 0.5
    shm_size: 2g
  vision:
    image: ghcr.io/ggml-org/llama.cpp:server
    command: -m /m.gguf -c 16384 -np 2
  old:
    image: vllm/vllm-openai:v0.19.0
    # pinledger: waive flag-not-in-version because the test needs a comment waiver
    command: org/old --disable-log-requests
