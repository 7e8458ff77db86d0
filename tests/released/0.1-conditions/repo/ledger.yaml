version: 1
sources:
  built: {file: compose.yaml, server: built}
  own: {file: compose.yaml, server: own}
guards:
  built-pool: built.observed.kv_pool >= 16384
  own-pool: own.observed.kv_pool >= 16384
