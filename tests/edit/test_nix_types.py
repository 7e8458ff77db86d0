def test_a_number_in_nix_is_never_made_a_string(repo):
    module = '{ services.llama-cpp = { enable = true; model = "/m.gguf"; port = 8081; }; }'
    assert repo.write({"llm.nix": module}).run("set", "port=08000").code == 2
    assert repo.run("set", "port=8000").code == 0
    assert repo.read("llm.nix") == module.replace("8081", "8000")
