{ config, lib, pkgs, ... }:
let
  size = 16384;
  server = lib.getExe' pkgs.llama-cpp "llama-server";
  flags = [ "-c" (toString size) ] ++ lib.optionals config.fast [ "-fa" "on" ];
in
{
  services.ollama = lib.mkIf config.chat {
    enable = true;
    loadModels = [ "qwen3:8b" ];
    environmentVariables = config.more // { OLLAMA_CONTEXT_LENGTH = lib.mkForce "8192"; };
  };
  services.llama-cpp = {
    enable = true;
    settings = { ctx-size = 4 * 1024; jinja = true; };
    modelsPreset.small = { model = "/models/small.gguf"; temp = 0.6; };
  };
  services.llama-swap.enable = true;
  services.llama-swap.settings.models."chat".cmd = ''
    ${server} --port ''${PORT} -m /models/chat.gguf ${lib.escapeShellArgs flags}
  '';
  systemd.services.draft.serviceConfig.ExecStart = pkgs.writeShellScript "draft" ''
    exec ${server} -m /models/draft.gguf \
      --ctx-size 2048
  '';
  virtualisation.oci-containers.containers.vllm = {
    image = "vllm/vllm-openai:v0.22.0";
    cmd = [ "org/m" "--max-model-len=${toString size}" ];
    extraOptions = [ "--ipc=host" "--device=nvidia.com/gpu=all" ];
  };
}
