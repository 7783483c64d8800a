import pytest

from tests.support.s3 import s3, s3_server  # noqa: F401
from tocsin._core.storage import open_storage


@pytest.fixture
def workspace(open_workspace):
    return open_workspace()


@pytest.fixture(params=["folder", "bucket"])
def storage(request, tmp_path):
    return open_storage(tmp_path / "root" if request.param == "folder" else request.getfixturevalue("s3"))
