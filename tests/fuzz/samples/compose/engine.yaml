max-model-len: 4096
