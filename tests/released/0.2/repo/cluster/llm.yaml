apiVersion: apps/v1
kind: Deployment
metadata: {name: llm}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: llm}}
  template:
    metadata: {labels: {app: llm}}
    spec:
      nodeSelector: {cloud.google.com/gke-accelerator: nvidia-l4}
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.22.0
          args:
            - meta-llama/Llama-3.1-8B-Instruct
            - --max-model-len=16384
            - --kv-cache-dtype=auto
          env:
            - name: HF_TOKEN
              valueFrom: {secretKeyRef: {name: hugging-face, key: token}}
          ports: [{containerPort: 8000, name: http}]
          startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 10, failureThreshold: 120}
          resources: {limits: {nvidia.com/gpu: 1}}
          volumeMounts: [{name: models, mountPath: /root/.cache/huggingface}]
      volumes:
        - {name: models, emptyDir: {sizeLimit: 20Gi}}
