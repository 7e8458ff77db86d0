#!/bin/bash
#SBATCH --gres=gpu:l4:2
apptainer exec --nv ollama.sif ollama serve &
su llm -c "llama-server -m /small.gguf -c 2048" &
vllm serve org/model --max-model-len 32768 --tensor-parallel-size 2 --swap-space 8 &
wait
