"""The settings with which Text Embeddings Inference does not start."""

from pinledger.engines.constraints import Constraint, Versions, known

_RESERVED_POSITIONS = 2
"""RoBERTa and its kin keep this many positions for padding."""

CONSTRAINTS = (
    Constraint(
        knobs=("default_prompt",),
        requires=lambda s: not s.has("default_prompt_name"),
        message="--default-prompt and --default-prompt-name exclude each other",
        fix="keep one of the two",
        upstream="router/src/main.rs Args",
    ),
    Constraint(
        knobs=("hf_api_token",),
        requires=lambda s: not s.has("hf_token"),
        message="the Hub's token is given under both its old and its new name, which exclude each other",
        fix="remove HF_API_TOKEN or its flag",
        upstream="router/src/main.rs Args",
        versions=Versions(since=(1, 6, 1)),
    ),
    # A Sentence Transformers config, which the lock lacks, may shorten the input. Qwen3's models come without one.
    Constraint(
        knobs=("model_id",),
        when=lambda s: not s.is_on("auto_truncate") and (s.has("max_batch_tokens") or s.model.type == "qwen3"),
        requires=lambda s: known(s.model.trained_length) <= s["max_batch_tokens"] + _RESERVED_POSITIONS,
        message="the model takes {left} tokens, which is more than a batch holds, so the server is unlikely to start",
        fix="pass --auto-truncate, or raise --max-batch-tokens",
        upstream="router/src/lib.rs run",
        versions=Versions(since=(1, 8, 3)),
        effect="likely-refused",
    ),
)
