import pytest
from kubernetes_samples import found_in


@pytest.fixture
def found(tmp_path):
    """What the first of some files defines."""
    return lambda files, path=None: found_in(tmp_path, files, path)


@pytest.fixture
def launch(found):
    """The only launch of some documents in one file, or of the first of some files."""

    def only(*documents, files=None):
        own = {"llm.yaml": documents[0] if len(documents) == 1 else documents} if documents else {}
        (launch,) = found(own | (files or {})).launches
        return launch

    return only
