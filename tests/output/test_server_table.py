def services(count, command="org/m --max-model-len 8192"):
    rows = (f"  llm{n}: {{image: 'vllm/vllm-openai:v0.11.0', command: '{command}'}}\n" for n in range(count))
    return "services:\n" + "".join(rows)


def test_each_server_has_one_row(repo):
    heading, *rows, blank, tally = repo.write({"compose.yaml": services(42)}).run("scan").out.splitlines()
    assert heading.split() == ["server", "engine", "window", "slots", "gpu_fraction", "file"]
    assert (len(rows), blank) == (42, "")
    assert rows[0].split() == ["llm0", "vllm", "0.11.0", "8,192", "?", "0.9", "compose.yaml:2"]
    assert tally.startswith("42 servers; `pinledger scan --detail")


def test_detail_gives_each_knob_with_its_origin(repo):
    lines = repo.write({"compose.yaml": services(1)}).run("scan", "--detail").out.splitlines()
    assert ["max_model_len", "8,192", "line", "2"] in [line.split() for line in lines]


def test_long_lists_are_cut_and_counted(repo):
    client = "  app{0}: {{image: app, environment: {{OPENAI_BASE_URL: 'http://llm0:8000/v1'}}}}\n"
    repo.write({"compose.yaml": services(1) + "".join(map(client.format, range(9)))})
    short, whole = repo.run("scan").out, repo.run("scan", "--detail").out
    assert (short.count("-> llm0"), whole.count("-> llm0")) == (3, 9)
    assert "\n  and 6 more\n" in short
    assert short.splitlines()[1].split()[-2] == "9"


def test_a_long_shared_folder_moves_to_the_heading(repo):
    folder = "kubernetes/apps/base/language-models/servers/production"
    lines = repo.write({f"{folder}/{name}/compose.yaml": services(1) for name in "ab"}).run("scan").out.splitlines()
    assert lines[0].endswith(f"file in {folder}/")
    assert lines[2].endswith("  b/compose.yaml:2")


def test_a_server_that_is_switched_off_is_marked(repo):
    text = services(1).replace("{image", "{profiles: [big], image")
    assert "llm0 (off)" in repo.write({"compose.yaml": text}).run("scan").out
