"""The engines that can be asked."""

from refusals import sglang_oracle, vllm_oracle

ORACLES = {oracle.name: oracle for oracle in (vllm_oracle.ORACLE, *sglang_oracle.ORACLES)}
