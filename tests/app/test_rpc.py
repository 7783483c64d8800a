"""Operations, called through the server's own route."""

from collections.abc import Iterator

import polars as pl
import pytest
from fastapi.testclient import TestClient
from msgspec import Struct
from polars.testing import assert_frame_equal

from tests.support.records import batch, event
from tocsin.app import rpc, signals
from tocsin.app.scheduler import Scheduler
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError, NotFoundError, StoreError
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site


class Table(Struct):
    name: str
    rows: pl.DataFrame


def repeat(workspace: Workspace, table: Table, times: int = 1, *, fail: str = "") -> Iterator[Table]:
    if fail:
        raise {error.__name__: error for error in (InputError, NotFoundError, StoreError)}[fail]("it failed")
    yield from [table] * times


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("data")) as workspace:
        workspace.offline, policy = True, Policy()
        app = create_app(Site(workspace, Scheduler(workspace), policy))
        remote = rpc.Remote("http://localhost/", policy.local_key)
        remote._client = TestClient(app, remote.url, headers={rpc.KEY_HEADER: remote.key})
        yield remote
        remote._client.close()


@pytest.fixture
def repeated(monkeypatch):
    """`repeat` as an operation of `tocsin.app.signals`, since the server looks only in that package."""
    monkeypatch.setattr(repeat, "__module__", signals.__name__)
    monkeypatch.setattr(signals, "repeat", rpc.operation(repeat), raising=False)
    return signals.repeat


@pytest.mark.parametrize("times", [0, 3])
def test_structs_with_frames_go_there_and_are_streamed_back(remote, repeated, times):
    table = Table("ids", pl.DataFrame({"id": [2**64 - 1], "tags": [["a"]]}))
    returned = list(repeated(remote, table, times=times))
    assert [each.name for each in returned] == ["ids"] * times
    for each in returned:
        assert_frame_equal(each.rows, table.rows)


def test_a_batch_goes_there_and_its_counts_come_back(remote):
    counts = signals.ingest(remote, batch(event(), event(lat=999.0)))
    assert (counts.inserted, counts.failed, signals.log(remote).height) == (1, 1, 1)


@pytest.mark.parametrize("error", [InputError, NotFoundError, StoreError])
def test_an_error_before_the_first_item_keeps_its_type_and_message(remote, repeated, error):
    with pytest.raises(error, match=r"^it failed$"):
        list(repeated(remote, Table("", pl.DataFrame()), fail=error.__name__))


@pytest.mark.parametrize(
    "name", ["signals:remove_source", "signals:absent", "absent:log", "access:os.getcwd"]
)
def test_only_an_operation_can_be_called(remote, name):
    with pytest.raises(NotFoundError, match="no operation"):
        list(remote.call(name, b"\x80"))
