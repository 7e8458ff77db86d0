# deepseek: a DeepSeek MLA model on vLLM, over eight cards, with an fp8 cache.
services:
  llm:
    image: vllm/vllm-openai:v0.28.0
    command:
      - deepseek-ai/DeepSeek-V3.2
      - --tensor-parallel-size=8
      - --max-model-len=262144
      - --max-num-seqs=16
      - --gpu-memory-utilization=0.90
      - --kv-cache-dtype=fp8
      - --port=8000
    ipc: host
    ports:
      - 127.0.0.1:8000:8000
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 8, capabilities: [gpu]}
