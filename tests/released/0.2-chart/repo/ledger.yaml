version: 1
sources:
  llm: {chart: llm, values: [prod.yaml], release: chat}
guards:
  long-enough: llm.window >= 16384
