docker run -d --name e ghcr.io/huggingface/text-embeddings-inference:1.8 --model-id org/e
docker run -d --name v vllm/vllm-openai:v0.22.0 org/m --max-model-len 4096
