services:
  chat:
    image: ${IMAGE}
    entrypoint: vllm serve org/model --max-model-len 32768
  demo:
    image: vllm/vllm-openai:v0.11.0
    entrypoint: python3 -m vllm.entrypoints.api_server --model org/model --max-model-len 4096
  embed:
    image: ghcr.io/huggingface/text-embeddings-inference:1.8
    command: --model-id org/embed --max-batch-tokens 8192
