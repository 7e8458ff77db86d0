export IMAGE=vllm/vllm-openai:v0.22.0
docker compose up -d
