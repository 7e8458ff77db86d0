x-gpu: &gpu
  deploy:
    replicas: 1
    resources:
      limits: {memory: 64g}
      reservations:
        devices:
          - {driver: nvidia, device_ids: ["0", "1"], capabilities: [gpu]}
services:
  llm:
    <<: *gpu
    image: vllm/vllm-openai:${TAG}
    profiles: [gpu]
    command: >
      org/m --max-num-seqs ${SEQS:-2} -tp 2 --max-model-len 32k --swap-space 4
    env_file:
      - path: .env
        required: false
    environment:
      - CUDA_VISIBLE_DEVICES=0,1
    shm_size: 16g
    ulimits:
      memlock: {soft: -1, hard: -1}
    volumes:
      - ./:/config:ro
      - {type: tmpfs, target: /dev/shm, tmpfs: {size: 1024}}
  second:
    extends: {service: llm}
    entrypoint: [bash, -c]
    command: ["exec llama-server -c $$CTX -np 2"]
  ollama:
    image: ollama/ollama:0.12.0
    gpus: all
    mem_limit: 8g
    environment:
      OLLAMA_NUM_PARALLEL: 2
      OLLAMA_CONTEXT_LENGTH: 8192
