services:
  llm:
    image: vllm/vllm-openai:v0.22.0
    command: org/m --max-model-len 8192 --max-num-seqs 4
    ipc: host
