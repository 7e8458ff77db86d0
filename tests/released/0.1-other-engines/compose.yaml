services:
  embed:
    image: ghcr.io/huggingface/text-embeddings-inference:1.8
    command: --model-id /data/embedder --max-batch-tokens 8192 --payload-limit=4000000 --auto-truncate -p 8080
    environment:
      MAX_CLIENT_BATCH_SIZE: "64"
      DTYPE: float16
    volumes: [./models:/data]
