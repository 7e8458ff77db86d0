apiVersion: apps/v1
kind: Deployment
metadata: {name: llm, labels: {app: llm}}
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: server
          image: vllm/vllm-openai:v0.22.0
          command: [sh, -c]
          args: ["vllm serve org/m --max-model-len $(LEN) -tp 2 --config /etc/llm/engine.yaml"]
          env:
            - name: HF_TOKEN
              value: example
            - name: SEQS
              valueFrom: {configMapKeyRef: {name: knobs, key: LEN, optional: true}}
          envFrom: [{configMapRef: {name: knobs}, prefix: ""}]
          resources:
            limits: {memory: 64Gi, nvidia.com/gpu: 2}
            requests: {memory: 1e9}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: config, mountPath: /etc/llm}
      volumes:
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
        - {name: config, configMap: {name: config, items: [{key: a, path: engine.yaml}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config}
data:
  a: |
    max-num-seqs: 4
