import pytest

COMPOSE = {"compose.yaml": "services:\n  llm:\n    image: ${IMG}\n    command: ${CMD}\n"}
VALUES = 'IMG=vllm/vllm-openai:v0.22.0\nCMD="org/m --max-model-len 4096"\n'
UP = "docker compose --env-file prod.env up -d\n"


def windows(repo, files):
    servers = repo.write(files).json("scan")["servers"]
    return [(one["knobs"]["window"]["value"], one["knobs"]["window"]["path"]) for one in servers]


@pytest.mark.parametrize(
    ("script", "path"),
    [
        (UP, "prod.env"),
        (f'cd "$(dirname "$0")"\n{UP}docker compose --env-file other.env logs', "prod.env"),
        ("set -a\n. ./prod.env\ndocker-compose -f compose.yaml up", "prod.env"),
        (f"{VALUES}export IMG CMD\nsudo -E docker compose up", "up.sh"),
        (f"export CMD='m --max-model-len 4096'\n{UP}", "up.sh"),
    ],
)
def test_a_service_takes_its_image_and_command_from_the_script_that_starts_it(repo, script, path):
    assert windows(repo, COMPOSE | {"prod.env": VALUES, "up.sh": script}) == [(4096, path)]
    assert repo.rules() == []


@pytest.mark.parametrize(
    "files",
    [
        {"up.sh": UP, "dev.sh": UP.replace("prod", "dev"), "dev.env": VALUES},
        {"up.sh": UP, "dev.sh": "docker compose up"},
        {"up.sh": UP, ".gitignore": "prod.env"},
        {"up.sh": UP.replace("prod.env", "$1")},
        {"up.sh": UP.replace("up", "-f other.yaml up") + "docker compose -f compose.yaml ps"},
        {"up.sh": f"{VALUES}docker compose up"},
        {"up.sh": f"{VALUES}export IMG CMD\nsudo docker compose up"},
    ],
)
def test_nothing_is_taken_where_scripts_differ_or_do_not_pass_it_on(repo, files):
    assert windows(repo, COMPOSE | {"prod.env": VALUES} | files) == []


@pytest.mark.parametrize(
    "files",
    [
        {"vars.env": VALUES, "run.sh": ". ./vars.env\ndocker run $IMG $CMD"},
        {"env.sh": "CMD='vllm serve m --max-model-len 4096'", "run.sh": 'source "$(dirname "$0")/env.sh"\nexec $CMD'},
        {"qwen.sh": f"{VALUES}export IMG CMD\n./run.sh", "run.sh": "docker run $IMG $CMD"},
        {"x.env": "CMD=vllm serve m --max-model-len 4096", "run.sh": "docker run --env-file x.env img sh -c '$CMD'"},
    ],
)
def test_a_script_takes_its_image_or_command_from_the_file_beside_it(repo, files):
    assert windows(repo, files) == [(4096, next(iter(files)))]
    assert repo.rules() == []
