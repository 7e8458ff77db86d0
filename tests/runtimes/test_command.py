import json

import pytest
from launch_samples import launches, line, rules, variables


def service(repo, entrypoint, files=None, **settings):
    compose = {"services": {"llm": {"image": "example/vllm", "entrypoint": entrypoint, **settings}}}
    return launches(repo, {"compose.yaml": json.dumps(compose).replace("$", "$$"), **(files or {})})


def script(repo, text, files=None):
    return launches(repo, {"run.sh": text, **(files or {})})


@pytest.mark.parametrize(
    "wrapper",
    [
        "exec",
        "nohup nice -n 5",
        "/usr/bin/env -u X A=1",
        "sudo -E -u llm",
        "numactl -N 0 --membind=0",
        "taskset -c 0-7",
        "timeout -k 5 1h",
        "tini -g --",
        "uv run --with vllm --no-sync",
        "conda run -n llm",
        "stdbuf -oL",
        "sudo -Hu llm",
        "nice -n5",
        "srun -A lab -J llm -N1",
    ],
)
def test_wrappers_are_seen_through(repo, wrapper):
    (launch,) = script(repo, f"{wrapper} vllm serve m --port 1 >log 2>&1\n")
    assert (launch.name, line(launch)) == ("run", "vllm serve m --port 1")


@pytest.mark.parametrize(
    ("wrapper", "kept"), [("sudo -HE", "AB"), ("sudo -uEve", ""), ("env -uA", "B"), ("env --unset=B", "A")]
)
def test_a_wrappers_options_may_share_a_word(repo, wrapper, kept):
    (launch,) = script(repo, f"export A=1 B=2\n{wrapper} ollama serve\n")
    assert "".join(variables(launch)) == kept


def test_sudo_drops_the_callers_variables(repo):
    (launch,) = script(repo, "export A=1\nsudo B=2 ollama serve\n")
    assert variables(launch) == {"B": "2"}


@pytest.mark.parametrize("options", [["-c"], ["-lc"], ["-euo", "pipefail", "-c"], ["--login", "-c"]])
def test_shell_arguments(repo, options):
    entrypoint = ["/bin/bash", *options, 'pip install x && exec vllm serve "$0" "$@" -n $N', "m"]
    (launch,) = service(repo, entrypoint, command=["--a", "1"], environment={"N": "4"})
    assert (launch.name, line(launch), rules(launch)) == ("llm", "vllm serve m --a 1 -n 4", [])


@pytest.mark.parametrize("text", ["vllm serve m", 'vllm serve m "$@"'])
def test_arguments_that_a_script_loses(repo, text):
    (launch,) = launches(repo, {"a.service": f"[Service]\nExecStart=sh -c '{text}' --enforce-eager\n"})
    assert (line(launch), rules(launch)) == ("vllm serve m", ["shell-arguments-lost"])


def test_two_ways_to_start_one_service_are_one_server(repo):
    text = "if probe; then exec vllm serve m --a 1 --b 2; else exec vllm serve m --a 1 --b 3 --c; fi"
    (launch,) = [each for each in service(repo, ["sh", "-c", text]) if each.name == "llm"]
    assert line(launch) == "vllm serve m --a 1 --b ? ?"
    assert [entry.what for entry in launch.unresolved] == ["<maybe --c>"]


def test_set_up_does_not_take_the_servers_name_or_flags(repo):
    found = service(repo, ["sh", "-c", "python patch_server.py --x; python -m sglang.launch_server --y"])
    assert (found[-1].name, line(found[-1])) == ("llm", "python -m sglang.launch_server --y")


def test_mounted_entrypoint_and_what_it_sources(repo):
    files = {"bin/go": '#!/bin/sh\n. "$(dirname "$0")/lib.sh"\nexec vllm serve "$@" -n $N\n', "bin/lib.sh": "N=4\n"}
    (launch,) = service(repo, ["/app/go"], files, command=["m"], volumes=["./bin:/app:ro"])
    assert line(launch) == "vllm serve m -n 4"
    assert launch.argv[-1].span.path == "bin/lib.sh"


def test_script_in_an_image_is_not_guessed_from_its_name(repo):
    (launch,) = service(repo, ["/go.sh"], {"go.sh": "vllm serve m\n"})
    assert line(launch) == "/go.sh"


def test_sourced_env_file_with_its_traps(repo):
    text = 'HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nsource "$HERE/a.env"\nvllm serve m -n $N "$@"\n'
    _, launch = script(repo, text, {"a.env": "N=4\nM = 2\n"})
    assert (line(launch), launch.argv[4].origin, launch.span.line) == ("vllm serve m -n 4 ?", "env-file", 3)
    assert (rules(launch), [entry.what for entry in launch.unresolved]) == (["env-line-lost"], ['"$@"'])


def test_script_that_needs_its_caller(repo):
    text = """
        M="${M:-}"
        [ -z "$M" ] && exit 1
        case "${1:-help}" in
          a) llama-server -m "$M" -c "${C:-8}" ;;
          b) llama-server -m b ;;
        esac
    """
    found = script(repo, text)
    assert [(each.name, line(each), each.swap_group) for each in found] == [
        ("run", "llama-server -m ? -c 8", "run"),
        ("run/llama-server", "llama-server -m b", "run"),
    ]


def test_jobs_run_together(repo):
    found = script(repo, "for p in 1 2 3; do vllm serve m --port $p & done; wait\n")
    assert [(each.name, each.swap_group) for each in found] == [("run", None), ("run/vllm", None), ("run/vllm-2", None)]


@pytest.mark.parametrize(
    "text",
    [
        "docker run \\\n  vllm/vllm-openai m\n",
        "ID=$(docker run -d vllm/vllm-openai m)\n",
        "vllm \\\n  serve m --port 1\n",
        "srun -N 1 vllm serve m\n",
        'cmd=(\n  python -m sglang.launch_server\n)\n"${cmd[@]}"\n',
        'B=~/llama-server\nmain() { "$B" -m m; }\nif [[ "${BASH_SOURCE[0]}" == "$0" ]]; then main "$@"; fi\n',
    ],
)
def test_ways_to_write_a_launch(repo, text):
    assert [server["name"] for server in repo.write({"run.sh": text}).json("scan")["servers"]] == ["run"]


def test_no_phantoms(repo):
    text = """
        echo vllm serve m
        pkill -f "vllm serve m"
        pip install vllm
        command -v llama-server
        llama-server --help
        unused() { vllm serve m; }
        if false; then vllm serve m; fi
        cat <<END
        vllm serve m
        END
    """
    assert repo.write({"run.sh": text}).json("scan")["servers"] == []


@pytest.mark.parametrize(
    ("text", "at", "cause"),
    [
        ("vllm serve m \\\n  --a 1\n  --b 2\n", 2, "no backslash"),
        ("vllm serve m \\\n  # --a 1 \\\n  --b 2\n", 2, "comment ends"),
        ("vllm serve m \\ \n  --b 2\n", 1, "a space"),
        ("vllm serve m \\ # why\n  --b 2\n", 1, "a comment follows"),
        ("vllm serve m \\\n\n  --b 2\n", 1, "blank line"),
        ("docker run --gpus all \\\n  # -it \\\n  vllm/vllm-openai m\n", 2, "comment ends"),
        ("#!/bin/sh\r\nvllm serve m \\\r\n  --b 2\r\n", 1, "Windows"),
        ("#!/bin/sh\rvllm serve m\r", 1, "carriage return"),
        ('vllm serve m --a "1\n', 1, "never closed"),
    ],
)
def test_broken_lines_are_reported(repo, text, at, cause):
    launch = script(repo, text.encode())[0]
    (finding,) = launch.findings
    assert (finding.severity, finding.span.line) == ("error", at)
    assert cause in finding.message


@pytest.mark.parametrize(
    "text", ["vllm serve m \\\n  --a 1 \\\n  # --b 2\necho done\n", "vllm serve m --t 'a \\ \nb' --u a\\ b\n"]
)
def test_sound_lines_are_not(repo, text):
    assert script(repo, text)[0].findings == []


def test_docker_run(repo):
    text = """
        export T=1 HIDDEN=2
        docker run -dit --rm --name llm --gpus '"device=0,2"' -m 16g --shm-size=2g --ulimit memlock=-1:-1 \\
          -e A=1 --env-file a.env -eT --device /dev/kfd -v "$PWD/c.yaml:/c.yaml:ro" \\
          -p 1:1 vllm/vllm-openai:v0.11.0 m -tp 2
    """
    (launch,) = script(repo, text, {"a.env": "A=0\nB=2\n", "c.yaml": ""})
    box = launch.container
    assert (line(launch), launch.after_entrypoint, box.image.value) == ("m -tp 2", True, "vllm/vllm-openai:v0.11.0")
    assert (variables(launch), launch.mounted_files()) == ({"A": "1", "B": "2", "T": "1"}, {"/c.yaml": "c.yaml"})
    assert (box.memory_limit.value.low, box.shm_size.value.low, box.memlock.value) == (2**34, 2**31, "unlimited")
    assert (box.gpu_ids, box.gpu_count.value.low, box.devices) == (("0", "2"), 2, ("/dev/kfd",))


@pytest.mark.parametrize(
    ("options", "ids", "count"),
    [
        ("--gpus 2", (), 2),
        ("--gpus driver=nvidia,count=2", (), 2),
        ("--gpus device=0 --gpus device=2", ("0", "2"), 2),
        ("--gpus '\"device=0,2\",capabilities=compute'", ("0", "2"), 2),
        ("--device nvidia.com/gpu=0 --device nvidia.com/gpu=2", ("0", "2"), 2),
        ("--gpus all --gpus device=1", (), None),
        ("--device nvidia.com/gpu=all", (), None),
    ],
)
def test_every_request_for_gpus_counts(repo, options, ids, count):
    box = script(repo, f"docker run {options} a/b m\n")[0].container
    assert (box.gpu_ids, None if box.gpu_count is None else box.gpu_count.value.low) == (ids, count)


@pytest.mark.parametrize(
    ("words", "image", "command", "shm"),
    [
        ("--ipc host --entrypoint sh a/b -c 'exec vllm serve m'", "a/b", "vllm serve m", "unbounded"),
        ("$OPTIONS a/b:1 --model m", "a/b:1", "--model m", "unknown"),
        ("$OPTIONS --rm a/b --model m", "a/b", "--model m", "unknown"),
        ("$X --model m", "$X", "--model m", "default"),
    ],
)
def test_where_the_image_stands(repo, words, image, command, shm):
    (launch,) = script(repo, f"podman run --name a {words}\n")
    assert (launch.container.image.value, line(launch), launch.container.shm) == (image, command, shm)


@pytest.mark.parametrize(
    ("options", "shm", "size"),
    [
        ("--tmpfs /dev/shm:rw,size=8g", "sized", 2**33),
        ("--tmpfs /dev/shm --shm-size 1g", "unbounded", None),
        ("--mount type=tmpfs,destination=/dev/shm,tmpfs-size=8g --shm-size 1g", "sized", 2**33),
        ("--mount type=bind,src=/dev/shm,dst=/dev/shm --shm-size 1g", "unbounded", None),
        ("-v /dev:/dev", "unbounded", None),
        ("-v shared:/dev/shm", "unknown", None),
        ("--tmpfs /tmp:size=8g --mount type=tmpfs,dst=/run", "default", None),
    ],
)
def test_a_mount_replaces_shared_memory(repo, options, shm, size):
    (launch,) = script(repo, f"docker run {options} vllm/vllm-openai m -tp 2\n")
    box = launch.container
    assert (box.shm, None if box.shm_size is None else box.shm_size.value.low) == (shm, size)


def test_a_quadlets_tmpfs_replaces_shared_memory(repo):
    (launch,) = launches(repo, {"a.container": "[Container]\nImage=vllm/vllm-openai\nTmpfs=/dev/shm:size=8g\n"})
    assert launch.container.shm_size.value.low == 2**33


def test_a_unit_quotes_no_part_of_a_secret_argument(repo):
    (launch,) = launches(repo, {"a.service": "[Service]\nExecStart=vllm serve m --api-key ab$CDEF --port=$PORT\n"})
    messages = [finding.message for finding in launch.findings]
    assert messages == ["systemd passes this $ on as typed", "systemd passes $PORT on as typed"]


def test_nothing_is_executed(repo):
    script(repo, f"X=$(touch {repo.root}/ran)\ntouch {repo.root}/ran\nvllm serve m\n")
    assert not (repo.root / "ran").exists()


def test_script_that_runs_itself_ends(repo):
    found = script(repo, "./run.sh a\n./run.sh b\n./run.sh c\nvllm serve m\n")
    assert "vllm serve m" in map(line, found)


def test_a_shm_size_of_zero_is_dockers_default(repo):
    said = []
    for option in ("", "--shm-size 0"):
        repo.write({"run.sh": f"docker run --gpus all {option} vllm/vllm-openai:v0.22.0 m -tp 2\n"})
        said.append([(finding["rule"], finding["message"]) for finding in repo.findings()])
    assert said[0] == said[1] != []


@pytest.mark.parametrize(
    ("text", "window"),
    [
        ('while IFS== read -r name value; do export "$name=$value"; done < .env', "?"),
        ('for pair in $(cat .env); do export "$pair"; done', "?"),
        ('for file in /etc/a /etc/b; do [ -f "$file" ] && . "$file"; done', "8"),
    ],
)
def test_a_loop_that_loads_variables_may_beat_a_default(repo, text, window):
    (launch,) = script(repo, text + "\nllama-server -c ${N:-8}\n", {".env": "N=4\n"})
    assert line(launch) == f"llama-server -c {window}"


def test_a_missing_file_is_listed_where_it_is_sourced(repo):
    (launch,) = script(repo, 'HERE=$(dirname "$0")\n\nsource "$HERE/.env"\nvllm serve m\n')
    assert [gap.span.line for gap in launch.unresolved] == [3]


FOLDED = {
    "compose.yaml": "services:\n  llm:\n    image: x/vllm\n    entrypoint: [sh, -c]\n    command:\n",
    "pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: llm}\nspec:\n containers:\n"
    "  - image: x/vllm\n    command: [sh, -c]\n    args:\n",
}


@pytest.mark.parametrize("name", FOLDED)
@pytest.mark.parametrize(
    ("lines", "is_cut"),
    [
        (["vllm serve m --port 1 # was 2", "--max-num-seqs 4"], True),
        (["vllm serve m", "# --port 1", "--max-num-seqs 4"], True),
        (["vllm serve m # or --port 1", "# --max-num-seqs 4"], False),
        (["vllm serve m --served-model-name 'a #1'", "--max-num-seqs 4"], False),
    ],
)
def test_a_comment_in_a_folded_script_takes_the_next_lines(repo, name, lines, is_cut):
    text = FOLDED[name] + "      - >\n" + "".join(f"        {each}\n" for each in lines)
    (launch,) = launches(repo, {name: text})
    assert [span.text[0] for span in {finding.span for finding in launch.findings}] == ["#"] * is_cut


def test_a_comment_that_a_program_wrapped_takes_nothing(repo):
    text = FOLDED["compose.yaml"] + "      - 'true\n\n        # a long\n        comment\n\n        vllm serve m'\n"
    (launch,) = launches(repo, {"compose.yaml": text})
    assert (line(launch), rules(launch)) == ("vllm serve m", [])


@pytest.mark.parametrize(
    "start",
    ["su -lc", "su llm --command=", "runuser -l llm -c", "runuser -u llm -- sh -c", "setpriv --pdeathsig keep sh -c"],
)
def test_each_spelling_of_a_change_of_user_is_seen_through(repo, start):
    (launch,) = script(repo, f"{start}{'' if start.endswith('=') else ' '}'exec vllm serve m'\n")
    assert line(launch) == "vllm serve m"
