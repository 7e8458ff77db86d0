llama-server --models-preset ./models.ini --models-max 1
