setpriv --reuid 1000 llama-server -m /b.gguf -c 8192 -np 1
