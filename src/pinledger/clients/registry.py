"""Every known client. Of two rows that match one entry or variable, the first counts."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.clients.client import CHAT, Client, Limit
from pinledger.engines.http_api import ANTHROPIC_CHAT, OLLAMA_CHAT

LITELLM = Client(
    title="LiteLLM",
    source="litellm 1.114: get_llm_provider_logic.py, and get_complete_url in llms/*/*/transformation.py",
    sign="litellm",
    entries="*",
    address="litellm_params.api_base",
    address_variables={
        "openai": "OPENAI_BASE_URL OPENAI_API_BASE",
        "hosted_vllm": "HOSTED_VLLM_API_BASE",
        "lm_studio": "LM_STUDIO_API_BASE",
        "llamafile": "LLAMAFILE_API_BASE",
        "openai_like": "OPENAI_LIKE_API_BASE",
        "ollama": "OLLAMA_API_BASE",
        "ollama_chat": "OLLAMA_API_BASE",
    },
    address_elsewhere="litellm_params.litellm_credential_name",
    model="litellm_params.model",
    offered_as="model_name",
    protocol="litellm_params.custom_llm_provider",
    protocol_prefixes_model=True,
    appends=dict.fromkeys(("openai", "custom_openai", "hosted_vllm", "lm_studio", "llamafile", "openai_like"), CHAT)
    | {"ollama": OLLAMA_CHAT, "ollama_chat": OLLAMA_CHAT, "anthropic": ANTHROPIC_CHAT},
    kind="model_info.mode",
    input=Limit("model_info.max_input_tokens"),
    advertised=Limit("model_info.max_tokens"),
    output=Limit("litellm_params.max_tokens model_info.max_output_tokens"),
    sends_output=False,
)
LITELLM_OPERATOR = replace(
    LITELLM,
    source="the LiteLLMModel resource of litellm.home-operations.com/v1alpha1",
    entries="spec",
    address="params.apiBase",
    address_variables={},
    model="params.model",
    offered_as="modelName",
    protocol="params.additional.custom_llm_provider",
    kind="info.mode info.extra.mode",
    input=Limit("info.maxInputTokens info.extra.max_input_tokens"),
    advertised=Limit("info.maxTokens info.extra.max_tokens"),
    output=Limit("params.additional.max_tokens info.maxOutputTokens info.extra.max_output_tokens"),
)
_OPENCODE = Client(
    title="opencode",
    source="anomalyco/opencode: session/overflow.ts at 5942443, and provider/transform.ts at 0002b1f",
    sign="opencode",
    entries="provider.*.models.*",
    off_list="^.^.^.^.disabled_providers",
    on_list="^.^.^.^.enabled_providers",
    provider="^.^.@",
    address="^.^.options.baseURL",
    model="id @",
    protocol="provider.npm ^.^.npm",
    appends={"": CHAT, "@ai-sdk/openai-compatible": CHAT, "@ai-sdk/openai": CHAT, "@ai-sdk/anthropic": "/messages"},
    context=Limit("limit.input limit.context"),
    output=Limit("limit.output", default=32_000, most=32_000),
    whole_section=("limit", "context", "output"),  # config/provider.ts at 020ac73
    sends_tools=True,
    tools_switch="tool_call",
)
_PI = Client(
    title="pi",
    source="pi 0.73: core/model-registry.js and providers/simple-options.js",
    sign=r"\bpi\b",
    entries="providers.*.models.*",
    requires=("api ^.^.api",),
    address="baseUrl ^.^.baseUrl",
    model="id",
    protocol="api ^.^.api",
    appends={"openai-completions": CHAT, "openai-responses": CHAT, "anthropic-messages": ANTHROPIC_CHAT},
    context=Limit("contextWindow", default=128_000),
    output=Limit("maxTokens", default=16_384, most=32_000),
    sends_tools=True,
)
_OPENCLAW = replace(
    _PI,
    title="openclaw",
    source="openclaw/openclaw: agents/defaults.ts at 05ebb43, and applyModelDefaults in config/defaults.ts at 004e144",
    sign="openclaw",
    entries="models.providers.*.models.*",
    requires=(),
    appends={**_PI.appends, "ollama": OLLAMA_CHAT},
    drops_version=("anthropic-messages", "ollama"),  # agents/model-compat.ts at 0430d1e, and ollama-stream.ts
    context=Limit("contextTokens contextWindow ^.^.contextWindow", default=200_000),
    output=Limit("maxTokens ^.^.maxTokens", default=8192),
    tools_switch="compat.supportsTools",
)
_HERMES = Client(
    title="Hermes",
    source="hermes-agent 0.19: hermes_cli/runtime_provider.py, agent/context_compressor.py and agent/agent_init.py",
    sign="hermes",
    entries="model",
    requires=("default",),
    address="base_url ^.providers.{provider}.base_url ^.providers.{provider}.api",
    model="default",
    protocol="api_mode ^.providers.{provider}.api_mode",
    appends={"": CHAT, "chat_completions": CHAT},
    least_window=64_000,
    context=Limit("context_length"),
    output=Limit("max_tokens"),
    sends_tools=True,
)
_HERMES_PROVIDER = replace(
    _HERMES,
    requires=(),
    least_window=0,
    model="model",
    address="base_url ^.^.providers.{provider}.base_url ^.^.providers.{provider}.api",
)
_OPEN_WEBUI = Client(
    title="Open WebUI",
    source="open-webui 0.12: config.py",
    sign="open-?webui",
    needs_sign=True,
    address="OPENAI_API_BASE_URLS OPENAI_API_BASE_URL",
)
_OPEN_WEBUI_CHART = replace(
    _OPEN_WEBUI, source="open-webui/helm-charts at 01b61f5: workload-manager.yaml", entries="*", needs_sign=False
)
_KARAKEEP = Client(
    title="Karakeep",
    source="karakeep-app/karakeep: packages/shared/config.ts at 00e6e9b, and inference.ts at 0fc7a13",
    sign="karakeep",
    requires=("INFERENCE_TEXT_MODEL",),
    address="OPENAI_BASE_URL",
    model="INFERENCE_TEXT_MODEL",
    input=Limit("INFERENCE_CONTEXT_LENGTH", default=2048),
    output=Limit("INFERENCE_MAX_OUTPUT_TOKENS", default=2048),
)
_CLAUDE_CODE = Client(
    title="Claude Code",
    source="@anthropic-ai/claude-code 2.1.90: cli.js",
    requires=("ANTHROPIC_MODEL ANTHROPIC_DEFAULT_SONNET_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL",),
    address="ANTHROPIC_BASE_URL",
    model="ANTHROPIC_DEFAULT_SONNET_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL ANTHROPIC_MODEL",
    other_models="ANTHROPIC_DEFAULT_HAIKU_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL",
    unsent=r"(?i)\[1m\]\Z",
    appends={"": ANTHROPIC_CHAT},
    least_window=100_000,
    context=Limit("CLAUDE_CODE_AUTO_COMPACT_WINDOW", default=200_000),
    output=Limit("CLAUDE_CODE_MAX_OUTPUT_TOKENS", default=32_000),
    sends_tools=True,
    is_exact=False,  # Anthropic's SDKs read the same address.
)
_LIBRECHAT = Client(
    title="LibreChat",
    source="librechat.ai/docs/quick_start/custom_endpoints",
    sign="librechat",
    entries="endpoints.custom.*",
    address="baseURL",
    appends={},
    is_exact=False,  # Its source was not read.
)
ANY_PROGRAM = Client(title="", source="the variables of OpenAI's and Anthropic's SDKs", address="", is_exact=False)
_ANY_RESOURCE = replace(
    ANY_PROGRAM,
    entries="*",
    requires=("model modelName",),
    address="baseURL baseUrl base_url apiBase api_base",
    model="model modelName",
    appends={},
)

IN_DOCUMENTS = (
    LITELLM,
    LITELLM_OPERATOR,
    _OPENCODE,
    _OPENCLAW,
    _PI,
    _LIBRECHAT,
    _HERMES,
    replace(
        _HERMES_PROVIDER,
        entries="custom_providers.*.models.*",
        address="^.^.base_url",
        model="@",
        protocol="^.^.api_mode",
    ),
    replace(_HERMES_PROVIDER, entries="custom_providers.*"),
    replace(_HERMES_PROVIDER, entries="fallback_providers.*", protocol="api_mode ^.^.providers.{provider}.api_mode"),
    replace(_OPEN_WEBUI_CHART, address="openaiBaseApiUrls openaiBaseApiUrl", unless="!enableOpenaiApi"),
    replace(_OPEN_WEBUI_CHART, address="ollamaUrls", unless="ollamaUrlsFromExtraEnv", appends={"": OLLAMA_CHAT}),
)
IN_RESOURCES = (*IN_DOCUMENTS, _ANY_RESOURCE)
"""Outside a cluster's resources, an address beside a model's name is as often a benchmark's record."""
IN_VARIABLES = (
    replace(_OPEN_WEBUI, unless="!ENABLE_OPENAI_API"),
    replace(
        _OPEN_WEBUI, address="OLLAMA_BASE_URLS OLLAMA_BASE_URL", unless="!ENABLE_OLLAMA_API", appends={"": OLLAMA_CHAT}
    ),
    replace(
        _OPEN_WEBUI,
        address="RAG_OPENAI_API_BASE_URL",
        model="RAG_EMBEDDING_MODEL",
        requires=("RAG_EMBEDDING_ENGINE",),
        is_exact=False,
    ),
    _KARAKEEP,
    replace(_KARAKEEP, requires=(), needs_sign=True),
    # Through Ollama's own API it sets the window with each request.
    replace(_KARAKEEP, address="OLLAMA_BASE_URL", unless="OPENAI_API_KEY", appends={"": OLLAMA_CHAT}),
    _CLAUDE_CODE,
)
SDK_VARIABLES = {"OPENAI_BASE_URL": CHAT, "OPENAI_API_BASE": CHAT, "ANTHROPIC_BASE_URL": ANTHROPIC_CHAT}
"""The variables whose meaning an SDK fixes, with what it appends."""
DOCUMENT_WORDS = (
    "api_base",
    "apiBase",
    "baseURL",
    "baseUrl",
    "base_url",
    "BaseApiUrl",
    "ollamaUrls",
    "LiteLLM",
    "litellm",
)
"""A document that has none of these words holds no row's settings, and is not parsed."""
