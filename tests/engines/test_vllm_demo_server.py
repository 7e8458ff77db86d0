import pytest
from check_samples import deployment, vllm


@pytest.mark.parametrize(
    ("flags", "rules"),
    [("--log-level info", []), ("--log_level=info", []), ("--api-key k", ["flag-unknown"])],
)
def test_it_has_its_own_flags_beside_the_engines(repo, flags, rules):
    service = vllm(f"--max-model-len 4096 {flags}", entrypoint="python3 -m vllm.entrypoints.api_server")
    assert repo.write(deployment(service)).rules() == rules
    assert repo.json("scan")["servers"][0]["knobs"]["window"]["value"] == 4096
