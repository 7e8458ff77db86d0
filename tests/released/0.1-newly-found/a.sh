text-embeddings-router --model-id org/e &
llama-server -m /m.gguf -c 4096 -np 1 &
wait
