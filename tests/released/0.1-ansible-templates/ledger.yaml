version: 1
sources:
  llm: roles/llm/templates/llm.service
  embed: {file: roles/llm/templates/compose.yml, server: embed}
guards:
  llm-pool: llm.observed.kv_pool >= llm.window
  embed-pool: embed.observed.kv_pool >= embed.window
