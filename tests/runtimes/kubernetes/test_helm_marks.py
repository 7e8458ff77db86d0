import pytest

from pinledger.core.source import File
from pinledger.formats.yaml import read_yaml
from pinledger.runtimes.kubernetes.helm import marks


@pytest.mark.parametrize(
    ("kind", "more", "is_tried_again"),
    [("containers", {}, True), ("initContainers", {"restartPolicy": "Always"}, True), ("initContainers", {}, False)],
)
def test_only_a_container_that_may_serve_is_worth_further_runs(kind, more, is_tried_again):
    container, runs = ("spec", kind, (0, 1)), []
    rendered = {(*container, key): value for key, value in {"args": "get org/m 8192", **more}.items()}

    def render(words):
        runs.append(words)
        return dict.fromkeys(rendered, "something else")

    marks.trace(marks.words_in(read_yaml(File("v.yaml", "{model: org/m, ctx: 8192}")), rendered), rendered, render)
    assert (len(runs) > 1) is is_tried_again
