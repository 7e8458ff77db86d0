import pytest
from launch_samples import launches, variables

SERVE = "apptainer exec --nv docker://vllm/vllm-openai:v0.22.0 vllm serve org/m --tensor-parallel-size 4"


def job(directives, command=SERVE):
    lines = "".join(f"#SBATCH {line}\n" for line in directives.split(";"))
    return {"llm.sbatch": f"#!/bin/bash -l\n\n# The server\n{lines}\n{command}\n"}


@pytest.mark.parametrize(
    ("directives", "gpus"),
    [
        ("--gres=gpu:2", 2),
        ("--gres gpu:a100:2,nvme:100  # two", 2),
        ("--gres=tmp:9,gpu", 1),
        ("--gres=gpu:h100", 1),
        ('-N1 -G 2 --mem=0;--job-name="a b"', 2),
        ("--gpus=l4:2", 2),
        ("--nodes=2;--gpus-per-node=3;--gpus=6", 3),
        ("--gpus-per-task=1;--ntasks-per-node=3", 3),
        ("--gpus-per-task=2", 2),
        ("--gres=gpu:8;--gres=gpu:2", 2),
        ("--nodes=2;--gpus=8", None),
        ("--exclusive;--gres=gpu:1", None),
        ("--gres=gpu:a:1,gpu:b:1", None),
        ("--gres=gpumem:20", None),
        ("--gpus={{gpus}}", None),
        ("--gres=gpu:$N", None),
        ("--gres=gpu:1;hetjob;--gres=gpu:4", None),
        ("--time=1:00 # --gres=gpu:1", None),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_gpus_of_one_node_are_counted(repo, directives, gpus, line_end):
    files = {name: text.replace("\n", line_end).encode() for name, text in job(directives, "vllm serve m").items()}
    (launch,) = launches(repo, files)
    count = launch.container.gpu_count
    assert (None if count is None else count.value.low) == gpus


def test_more_ranks_than_the_jobs_gpus_is_an_error(repo):
    (error,) = repo.write(job("--gres=gpu:2")).findings()
    assert (error["rule"], error["severity"]) == ("ranks-above-gpus", "error")
    assert error["message"].endswith("its job is given 2")
    assert repo.write(job("--gres=gpu:4")).findings() == []


def test_a_step_has_its_own_gpus_and_variables(repo):
    assert repo.write(job("--gres=gpu:4", f"srun --exclusive --gres gpu:2 {SERVE}")).rules() == ["ranks-above-gpus"]
    (launch,) = launches(repo, job("--export=ALL,A=1", "srun --export ALL,B=2 vllm serve m"))
    assert variables(launch) == {"A": "1", "B": "2"}


def test_directives_after_the_first_command_are_comments(repo):
    assert repo.write({"llm.slurm": f"set -e\n#SBATCH --gres=gpu:1\n{SERVE}"}).rules() == []


@pytest.mark.parametrize(
    ("directives", "command"),
    [
        ("-N 2", "vllm serve m -tp 4"),
        ("--ntasks=2", "srun -N1 -n1 vllm serve m -tp 4"),
        ("-N 2", f"{SERVE} --distributed-executor-backend ray"),
        ("-N 2", f"srun {SERVE} --nnodes 2 --node-rank $SLURM_NODEID"),
        ("-N 2", "srun python -m sglang.launch_server --model-path m --tp 4 --nnodes $SLURM_NNODES --node-rank $R"),
        ("-N 1", "srun -w b apptainer exec a.sif bash -c 'ray start --block' &\nvllm serve m -tp 4"),
        ("-N 1", "ssh b ray start --address a:6379\nCUDA_VISIBLE_DEVICES=0,1 vllm serve m -tp 4"),
        ("-N 1", "bash run_cluster.sh img a --head /hf &\ndocker exec -e CUDA_VISIBLE_DEVICES=0 n vllm serve m -tp 4"),
    ],
)
def test_ranks_on_other_nodes_are_not_held_against_this_one(repo, directives, command):
    repo.write(job(f"--gres=gpu:2;{directives}", command))
    assert repo.json("check")["coverage"]["read"] == 1 and "ranks-above-gpus" not in repo.rules()


@pytest.mark.parametrize(("kind", "cards"), [("l4", 1), ("nvidia_h100_80gb_hbm3", 1), ("volta", 0)])
def test_a_type_that_names_a_product_is_the_card(repo, kind, cards):
    assert repo.write(job(f"--gres=gpu:{kind}:4")).json("check")["coverage"]["with_card"] == cards


@pytest.mark.parametrize(("text", "servers"), [("#!/bin/sh\nollama serve", 1), ("ollama serve", 0)])
def test_a_job_file_of_another_suffix_needs_its_first_line(repo, text, servers):
    assert len(repo.write({"llm.job": text}).json("scan")["servers"]) == servers
