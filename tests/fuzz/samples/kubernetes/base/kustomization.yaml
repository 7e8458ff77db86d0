resources: [llm.yaml]
configMapGenerator:
  - {name: knobs, literals: [LEN=8192]}
