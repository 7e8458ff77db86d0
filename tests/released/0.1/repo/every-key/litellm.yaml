model_list:
  - model_name: vision
    litellm_params: {model: openai/m, api_base: "http://vision:8080"}
    model_info: {max_input_tokens: 8192}
