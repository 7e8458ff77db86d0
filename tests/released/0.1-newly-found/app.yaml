apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: webui}
spec:
  source:
    repoURL: https://helm.openwebui.com
    chart: open-webui
    helm:
      values: |
        ollama: {enabled: true, extraEnv: [{name: OLLAMA_CONTEXT_LENGTH, value: "16384"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: llm}
spec:
  containers:
    - {name: e, image: "ghcr.io/huggingface/text-embeddings-inference:1.8", args: [--model-id, org/e]}
    - {name: s, image: "vllm/vllm-openai:v0.22.0", args: [org/m, --max-model-len=4096]}
