"""The engines that can be asked."""

from refusals import vllm_oracle

ORACLES = {oracle.name: oracle for oracle in (vllm_oracle.ORACLE,)}
