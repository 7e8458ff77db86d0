# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
knobs:
  embed.env.MAX_CLIENT_BATCH_SIZE: 64
  embed.image: ghcr.io/huggingface/text-embeddings-inference:1.8
  embed.max_batch_tokens: 8,192
  embed.p: 8,080
  embed.payload_limit: 4,000,000 B
  mac.max_tokens: 4,096
observations:
  embed.observed.kv_pool: 131,072 tokens
  mac.observed.kv_pool: 131,072 tokens
guards:
  batch: holds, 122,880 tokens spare
  clients: holds, equal
  output: holds, 126,976 tokens spare
  payload: holds, equal
  port: holds, equal
conditions:
  batch: embed.max_batch_tokens <= embed.observed.kv_pool
  clients: embed.env.MAX_CLIENT_BATCH_SIZE <= 64
  output: mac.max_tokens <= mac.observed.kv_pool
  payload: embed.payload_limit <= 4 MB
  port: embed.p == 8080
