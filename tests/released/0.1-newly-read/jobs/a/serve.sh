llama-server -m /a.gguf -c 4096 -np 1
