services:
  built:
    image: vllm/vllm-openai:v0.22.0
    build: {context: ., target: serve, args: {CUDA: cu128}}
    command: /models/chat --max-model-len 16384
    volumes: ["/srv/models:/models"]
  own:
    image: example/engine
    command: serve small --window 16384
