#!/bin/bash
set -euo pipefail
cd "$(dirname "$0")"
source ./knobs.env
declare -A SIZES=([a]=1 [b]=2)
ARGS=(--max-num-seqs "${SLOTS:-4}" -tp $((1 << 1)))
start() { local n=$1; shift; vllm serve "${MODEL##*/}" --port "800$n" "$@" & }
for i in {1..2}; do start "$i" "${ARGS[@]:0:2}"; done
for ((i = 0; i < 2; i++)); do ARGS+=("${MODEL/o/x}"); done
while [[ $# -gt 0 && $1 =~ ^-(a|b) ]]; do shift; done
case "${MODE:-a}" in a|b*) N=${#MODEL} ;; *) N=`nproc` ;; esac
if [ -f x ] || ! test "$N" -eq 2; then printf -v N '%d' 3; else read -r N <<< $'4\n'; fi
cat <<END > x
$N
END
eval "export C=${SIZES[a]}"
exec timeout 5 env A=1 docker run --gpus '"device=0"' -m 8g --shm-size=1g -e B -v "$PWD:/a" --ulimit memlock=-1 \
  ghcr.io/ggml-org/llama.cpp:server-b7000 -c "$N" 2>&1 | tee log
