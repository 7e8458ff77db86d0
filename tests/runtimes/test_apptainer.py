import pytest
from launch_samples import launches, line, variables

IMAGE = "vllm/vllm-openai:v0.22.0"


def server(repo, text, files=None):
    (found,) = repo.write({"job.sh": text, **(files or {})}).json("scan")["servers"]
    return found


@pytest.mark.parametrize(
    ("text", "image"),
    [
        ("apptainer exec --nv vllm.sif vllm serve m FLAGS", "vllm.sif"),
        (f"singularity -q run --nv -B /a:/b -e docker://{IMAGE} m FLAGS", IMAGE),
        ("srun --mpi pmix apptainer exec -cH /h --pwd /w $OPTS $SIF bash -c 'vllm serve m FLAGS'", "$SIF"),
        ("apptainer exec $NV a.sif python3 -m vllm.entrypoints.api_server --model m FLAGS", "a.sif"),
        ("apptainer run $DIR/vllm-openai_v0.22.0.sif --model m FLAGS", "$DIR/vllm-openai_v0.22.0.sif"),
        (f"apptainer instance run --nv docker://{IMAGE} llm m FLAGS", IMAGE),
        (f"apptainer instance start docker://{IMAGE} a\napptainer exec instance://a vllm serve m FLAGS", IMAGE),
        (f"apptainer pull a.sif docker://{IMAGE}\napptainer run ./a.sif m FLAGS", IMAGE),
        (f"apptainer pull docker://{IMAGE}\napptainer run vllm-openai_v0.22.0.sif m FLAGS", IMAGE),
    ],
)
def test_a_server_is_read_with_its_image(repo, text, image):
    found = server(repo, text.replace("FLAGS", "--max-model-len 4096"))
    assert (found["name"], found["image"], found["knobs"]["window"]["value"]) == ("job", image, 4096)
    assert repo.rules() == []


@pytest.mark.parametrize(
    "command",
    ["pull docker://ollama/ollama", "exec ollama.sif ollama pull m", "instance stop ollama", "exec", "run -B"],
)
def test_other_commands_start_no_server(repo, command):
    assert repo.write({"job.sh": f"apptainer {command} # ollama"}).json("scan")["servers"] == []


@pytest.mark.parametrize(
    ("before", "options", "expected"),
    [
        ("export A=host", "", {"A": "host"}),
        ("export A=host", "--cleanenv", {}),
        ("export A=host SINGULARITYENV_A=old", "-e", {"A": "old"}),
        ("export APPTAINERENV_A=new SINGULARITYENV_A=old", "", {"A": "new"}),
        ("export APPTAINERENV_A=new", "--env-file vars", {"A": "file", "B": "file"}),
        ("", "--env A=flag --env-file vars", {"A": "flag", "B": "file"}),
        ("", "--env A=1,B=2 --env=C=0,1", {"A": "1", "B": "2", "C": "0,1"}),
    ],
)
def test_variables_come_in_apptainers_order(repo, before, options, expected):
    files = {"run.sh": f"{before}\napptainer exec {options} o.sif ollama serve", "vars": 'export A="file"\nB=$A\n'}
    (launch,) = launches(repo, files)
    assert (line(launch), variables(launch)) == ("ollama serve", expected)


def test_the_hosts_address_is_not_taken_to_override_the_images(repo):
    (launch,) = launches(repo, {"run.sh": "export OLLAMA_HOST=:1\napptainer run ollama.sif"})
    assert launch.env["OLLAMA_HOST"].unknown


@pytest.mark.parametrize("rest", ["a.sif bash lib/inner", "--bind ./lib:/app,/data a.sif bash /app/inner"])
def test_a_script_is_followed_in_the_working_folder_or_through_a_bind(repo, rest):
    found = server(repo, f"apptainer exec {rest} # vllm", {"lib/inner": "vllm serve m --max-model-len 4096"})
    assert found["knobs"]["window"]["path"] == "lib/inner"


def test_the_hosts_shared_memory_limits_and_home_give_no_warning(repo):
    repo.write(
        {
            "a.sh": f"apptainer run --nv -B /data:/data2 docker://{IMAGE} org/m --tensor-parallel-size 2",
            "b.sh": "apptainer exec --nv l.sif llama-server -m /m.gguf --mlock",
        }
    )
    assert repo.json("check")["coverage"]["read"] == 2 and repo.rules() == []
