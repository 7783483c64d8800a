import io
import zipfile

from tests.support.records import batch, event
from tocsin.app import signals


def upload(client, data):
    return client.post("/api/v1/ingest", files={"files": ("export.zip", data)}, data={"ask": True}).json()


def test_the_buttons_zip_leaves_out_restricted_rows_and_can_be_uploaded(workspace, connect):
    workspace.ingest(batch(event()))
    workspace.ingest(batch(event(), source="acled"))
    client = connect()
    reply = client.post("/api/v1/export").raise_for_status()
    assert reply.headers["content-disposition"] == 'attachment; filename="session-20250303T120200Z.zip"'
    assert (
        "session-20250303T120200Z/baselines.parquet" in zipfile.ZipFile(io.BytesIO(reply.content)).namelist()
    )

    signals.remove_source(workspace, "gdelt")
    loaded = upload(client, reply.content)
    assert [loaded[key] for key in ("inserted", "duplicates", "errors", "questions")] == [1, 0, [], []]


def test_the_demos_export_stays_out_of_a_real_store(workspace, connect):
    workspace.ingest(batch(event(), source="fixtures"))
    client = connect()
    exported = client.post("/api/v1/export").content
    signals.remove_source(workspace, "fixtures")
    loaded = upload(client, exported)
    assert (loaded["inserted"], "synthetic" in loaded["errors"][0]) == (0, True)


def test_a_visitor_cannot_export(connect):
    assert connect(token="secret", public_view=True).post("/api/v1/export").status_code == 401
