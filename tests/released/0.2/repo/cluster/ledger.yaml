version: 1
sources:
  llm: {file: llm.yaml, server: llm, settings_in_secrets: true}
