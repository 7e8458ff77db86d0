mlx_lm.server --model example/chat --port 8081
