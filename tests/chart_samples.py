"""A small chart, and releases of it."""

CHART = {
    "llm/Chart.yaml": "apiVersion: v2\nname: llm\nversion: 0.1.0\nappVersion: v0.22.0\n",
    "llm/values.yaml": """
        image: vllm/vllm-openai
        model: org/m
        context: 8192
        fraction: 0.90
        ranks: 1
        gpus: 1
        port: 8000
        extraArgs: []
    """,
    "llm/templates/server.yaml": """
        apiVersion: v1
        kind: Pod
        metadata:
          name: {{ .Release.Name }}
          labels: {app: server}
        spec:
          hostIPC: true
          containers:
            - name: server
              image: "{{ .Values.image }}:{{ .Values.tag | default .Chart.AppVersion }}"
              args:
                - {{ .Values.model | quote }}
                - --max-model-len={{ .Values.context }}
                - --gpu-memory-utilization
                - {{ .Values.fraction | quote }}
                - --tensor-parallel-size={{ .Values.ranks }}
                - --max-num-seqs={{ .Values.slots | default 16 }}
                - --seed=7
                {{- with .Values.extraArgs }}
                {{- toYaml . | nindent 8 }}
                {{- end }}
              resources:
                limits:
                  nvidia.com/gpu: {{ .Values.gpus }}
    """,
    "llm/templates/service.yaml": """
        apiVersion: v1
        kind: Service
        metadata:
          name: {{ .Release.Name }}
        spec:
          selector: {app: server}
          ports:
            - port: {{ .Values.port }}
              targetPort: 8000
    """,
}
VALUES, TEMPLATE = "llm/values.yaml", "llm/templates/server.yaml"


def flux(spec="", chart="./llm", source=""):
    return (
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: chat, namespace: ai}\nspec:\n"
        f"  chart: {{spec: {{chart: {chart}, sourceRef: {{kind: GitRepository, name: flux-system}}, {source}}}}}\n"
        f"  {spec}\n"
    )


def argo(helm, source="path: llm"):
    return (
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: chat}\nspec:\n"
        f"  destination: {{namespace: ai}}\n  source:\n    {source}\n    helm: {helm}\n"
    )


def knobs(repo, name, *arguments):
    """Return one knob of each server, as its value and place, by the server's file and name."""
    servers = repo.json("scan", *arguments)["servers"]
    found = {(one["path"], one["name"]): one["knobs"].get(name, {}) for one in servers}
    return {key: (knob.get("value"), knob.get("path"), knob.get("line")) for key, knob in found.items()}


def places(repo, *arguments):
    """Return the errors and warnings of `check`."""
    return [(f["severity"], f["rule"], f["path"], f["line"]) for f in repo.findings(*arguments)]
