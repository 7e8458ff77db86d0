llama-server -m /m.gguf -c 4096 -np 1 &
mlx_lm.server --model org/m
