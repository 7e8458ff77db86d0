# Each fraction is the serve's vram_mib over the whole card, because vLLM applies it to the whole card.
x-vllm: &vllm
  image: vllm/vllm-openai:v0.11.0
  ipc: host
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]

services:
  fast:
    <<: *vllm
    container_name: fast
    ports: ["127.0.0.1:30003:8000"]
    command: --model example/chat --gpu-memory-utilization 0.4396
  embeddings:
    <<: *vllm
    container_name: embeddings
    ports: ["127.0.0.1:30005:8000"]
    command: --model example/embeddings --gpu-memory-utilization 0.0981
  reranker:
    <<: *vllm
    container_name: reranker
    ports: ["127.0.0.1:30006:8000"]
    command: --model example/reranker --gpu-memory-utilization 0.1060
  ocr:
    <<: *vllm
    container_name: ocr
    ports: ["127.0.0.1:30007:8000"]
    command: --model example/ocr --gpu-memory-utilization 0.1570
  vision:
    <<: *vllm
    container_name: vision
    profiles: [vision]
    ports: ["127.0.0.1:30008:8000"]
    command: --model example/vision --gpu-memory-utilization 0.3769
