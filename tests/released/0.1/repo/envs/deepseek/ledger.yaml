# yaml-language-server: $schema=../../schemas/ledger.schema.json
version: 1

sources:
  llm: {file: compose.yaml, server: llm, schema: deepseek.flags.json}

facts:
  ordered_pool: {value: 2000000 tokens, source: the least KV pool that this example asks for}

rules:
  - use: kv_pool
    with:
      source: llm
      at_least: ordered_pool
      over_commit_limit: 2
      cache_format: fp8_ds_mla
      preemptions_limit: 0
