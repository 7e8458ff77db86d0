include:
  - path: [more.yaml]
    env_file: .env
services:
  llm:
    command: !override [org/m, --config, /config/engine.yaml]
    shm_size: !reset null
    ipc: service:ollama
    tmpfs: /dev/shm:size=2g
    devices: [nvidia.com/gpu=0]
    configs: [{source: a, target: /a.yaml}]
    scale: 1
configs:
  a: {content: "max-model-len: 1"}
