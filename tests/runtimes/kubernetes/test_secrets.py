import pytest
from kubernetes_samples import deployment, faults, found_in, resource

POD = deployment(args=["m", "--api-key", "$(KEY)"], envFrom=[{"secretRef": {"name": "s"}}])


def definitions(key):
    external = {"target": {"name": "s"}, "data": [{"secretKey": key}]}
    return [
        {"s.sops.yaml": resource("Secret", "s", stringData={key: "ENC[x]"}, sops={})},
        {"s.yaml": resource("SealedSecret", "s", spec={"encryptedData": {key: "x"}})},
        {"s.yaml": resource("ExternalSecret", "other", spec=external)},
        {"s.yaml": resource("ExternalSecret", "s", spec={"target": {"template": {"data": {key: "x"}}}})},
        {"s.yaml": resource("SopsSecret", "all", spec={"secretTemplates": [{"name": "s", "data": {key: "x"}}]})},
        {"k/kustomization.yaml": {"secretGenerator": [{"name": "s", "literals": [f"{key}=x"]}]}},
        {"k/kustomization.yaml": {"secretGenerator": [{"name": "s", "envs": ["e", "gone"]}]}, "k/e": f"{key}=x\n"},
    ]


@pytest.mark.parametrize("files", definitions("LLAMA_ARG_CTX_SIZE"))
def test_a_secret_whose_keys_show_a_setting_leaves_the_defaults_open(tmp_path, files):
    (launch,) = found_in(tmp_path, {"d.yaml": POD, **files}).launches
    assert (launch.env_is_partial, launch.assumed_secrets) == (True, ())


@pytest.mark.parametrize("files", [{}, *definitions("VLLM_API_KEY")])
def test_any_other_secret_is_assumed_to_hold_none(tmp_path, files):
    (launch,) = found_in(tmp_path, {"d.yaml": POD, **files}).launches
    assert (launch.env_is_partial, [name.value for name in launch.assumed_secrets]) == (False, ["s"])
    assert (bool(launch.argv[-1].unknown), faults(launch)) == (True, [])
