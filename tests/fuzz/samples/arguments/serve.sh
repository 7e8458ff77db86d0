docker run --gpus all vllm/vllm-openai:v0.22.0 org/m --max-model-len 32k -tp 2 -pp=1 -dp 1 --gpu-memory-utilization 0.9 --max-num-batched-tokens 8192 --kv-cache-memory-bytes 1G --speculative-config '{"num_speculative_tokens": 3}' -cc.mode 3 --kv-transfer-config '{"kv_connector": "OffloadingConnector", "kv_connector_extra_config": {"cpu_bytes_to_use": 1000}}' --config engine.yaml --no-enable-prefix-caching
docker run lmsysorg/sglang:v0.5.5 python3 -m sglang.launch_server --model-path m --tp 2 --dp-size 2 --nnodes 1 --mem-fraction-static 0.8 --context-length 4096 --enable-hierarchical-cache --hicache-size 10 --chunked-prefill-size -1
LLAMA_ARG_BATCH=512 llama-server -m m.gguf -c 8192 -np 2 -ub 512 -ctk q8_0 -ctv q8_0 -fa on -ts 1,1 --cache-ram 100 --mlock -ngl 99
OLLAMA_NUM_PARALLEL=2 OLLAMA_KV_CACHE_TYPE=q8_0 OLLAMA_GPU_OVERHEAD=0 ollama serve
ds4-server --ctx 1000 --kv-disk-space-mb 10
