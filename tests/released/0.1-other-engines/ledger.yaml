version: 1
sources:
  embed: {file: compose.yaml, server: embed, schema: embed.schema.json}
  mac: {file: mac.service, server: mac}
guards:
  batch: embed.max_batch_tokens <= embed.observed.kv_pool
  payload: embed.payload_limit <= 4 MB
  clients: embed.env.MAX_CLIENT_BATCH_SIZE <= 64
  port: embed.p == 8080
  output: mac.max_tokens <= mac.observed.kv_pool
