"""The engines that can be asked."""

from refusals import llama_cpp_oracle, sglang_oracle, vllm_oracle

ORACLES = {oracle.name: oracle for oracle in (llama_cpp_oracle.ORACLE, vllm_oracle.ORACLE, *sglang_oracle.ORACLES)}
