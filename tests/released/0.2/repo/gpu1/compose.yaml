services:
  chat:
    image: vllm/vllm-openai:v0.22.0
    gpus: all
    ports: ["8000:8000"]
    volumes: ["models:/root/.cache/huggingface"]
    command: meta-llama/Llama-3.1-8B-Instruct --served-model-name chat --max-model-len ${WINDOW} --gpu-memory-utilization 0.85
  embed:
    image: ghcr.io/huggingface/text-embeddings-inference:1.8
    command: --model-id example/embeddings --max-batch-tokens 8192
volumes:
  models:
