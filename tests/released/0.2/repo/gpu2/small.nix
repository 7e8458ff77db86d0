{
  services.llama-cpp = {
    enable = true;
    model = "/models/small.gguf";
    extraFlags = [ "-c" "4096" ];
  };
}
