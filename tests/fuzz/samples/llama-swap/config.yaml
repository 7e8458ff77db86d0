startPort: 9000
macros:
  ctx: 4096
  server: llama-server --port ${PORT} -c ${ctx}
models:
  a:
    macros: {ctx: 8192}
    cmd: |
      # comment
      ${server} -m "${MODEL_ID}.gguf" \
        -np ${env.SLOTS}
    env: [CUDA_VISIBLE_DEVICES=0]
  b:
    cmd: docker run --gpus all vllm/vllm-openai:v0.22.0 org/m
groups:
  g: {swap: false, exclusive: true, members: [a, b]}
matrix:
  vars: {x: a, y: b}
  sets: {one: "(x | y) & x", two: "+one & y"}
