apiVersion: v1
kind: Pod
metadata: {name: {{ .Release.Name }}}
spec:
  containers:
    - name: vllm
      image: "vllm/vllm-openai:{{ .Values.tag }}"
      args: [example/chat, --max-model-len, {{ .Values.context | quote }}]
