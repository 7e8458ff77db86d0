"""The reader against `kustomize build` and `helm template`."""

import subprocess

import pytest
import yaml
from kubernetes_samples import (
    BROKEN_OVERLAYS,
    HELM_SCALARS,
    OVERLAYS,
    app_template_with_value,
    found_in,
    settings,
    write,
)

pytestmark = pytest.mark.real


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", OVERLAYS)
def test_an_overlay_reads_like_its_build(tmp_path, name):
    (ours,) = found_in(tmp_path / "repo", OVERLAYS[name][0]).launches
    build = run(tmp_path / "repo", "kustomize", "build", "prod")
    assert build.returncode == 0, build.stderr
    (real,) = found_in(tmp_path / "built", {"all.yaml": build.stdout}).launches
    assert settings(ours) == settings(real)


@pytest.mark.parametrize("name", BROKEN_OVERLAYS)
def test_kustomize_refuses_what_is_reported(tmp_path, name):
    write(tmp_path, BROKEN_OVERLAYS[name])
    assert run(tmp_path, "kustomize", "build", "prod").returncode != 0


@pytest.mark.parametrize("typed", HELM_SCALARS)
def test_a_value_is_printed_as_helm_prints_it(tmp_path, typed):
    chart = {
        "values.yaml": app_template_with_value(typed),
        "Chart.yaml": {"apiVersion": "v2", "name": "sample", "version": "1.0.0"},
        "templates/x.yaml": "x: {{ .Values.controllers.main.containers.app.env.X | quote }}",
    }
    (launch,) = found_in(tmp_path, chart).launches
    assert launch.env["X"].value == yaml.safe_load(run(tmp_path, "helm", "template", ".").stdout)["x"]
