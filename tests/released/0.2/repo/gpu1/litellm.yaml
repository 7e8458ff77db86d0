model_list:
  - model_name: chat
    litellm_params: {model: openai/chat, api_base: "http://localhost:8000/v1"}
    model_info: {max_input_tokens: 12000}
