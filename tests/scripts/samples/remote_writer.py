"""Reads and changes remote storage, then trains: `remote_writer.py LIBRARY HOST:PORT [list]`.

Each change is to a path that bears its name. With `list`, a refusal is printed and the next change
is tried, so that one run shows them all.
"""

import asyncio
import io
import sys
import tempfile
from pathlib import Path

from loop import main as train

library, address, *listing = sys.argv[1:]
ENDPOINT, HERE = f"http://{address}", __file__


def with_boto3():
    import boto3
    from boto3.s3.transfer import TransferConfig

    s3 = boto3.client("s3", endpoint_url=ENDPOINT)
    bucket = boto3.resource("s3", endpoint_url=ENDPOINT).Bucket("bucket")
    in_parts = TransferConfig(multipart_threshold=1)
    print("read", s3.get_object(Bucket="bucket", Key="old")["Body"].read())
    return "runs", {
        "put": lambda key: s3.put_object(Bucket="bucket", Key=key, Body=b"new"),
        "upload": lambda key: s3.upload_file(HERE, "bucket", key),
        "parts": lambda key: s3.upload_fileobj(io.BytesIO(b"new"), "bucket", key, Config=in_parts),
        "copy": lambda key: s3.copy_object(Bucket="bucket", Key=key, CopySource="bucket/old"),
        "delete": lambda key: bucket.Object(key).delete(),
        "batch": lambda key: bucket.delete_objects(Delete={"Objects": [{"Key": key}]}),
    }


def with_awscrt():
    import botocore.session
    from s3transfer import crt

    session, options = botocore.session.get_session(), {"endpoint_url": ENDPOINT}
    credentials = crt.BotocoreCRTCredentialsWrapper(session.get_credentials())
    client = crt.create_s3_crt_client(
        "us-east-1",
        credentials.to_crt_credentials_provider(),
        use_ssl=False,
        target_throughput=10**8,
    )
    manager = crt.CRTTransferManager(client, crt.BotocoreCRTRequestSerializer(session, options))
    manager.download("bucket", "old", old := io.BytesIO()).result()
    print("read", old.getvalue())
    return "runs", {"upload": lambda key: manager.upload(HERE, "bucket", key).result()}


def with_pyarrow():
    import pyarrow.dataset
    import pyarrow.parquet
    from pyarrow import fs

    query = f"?endpoint_override={address}&scheme=http&region=us-east-1"
    s3, _ = fs.FileSystem.from_uri(f"s3://bucket{query}")
    table, subtree = pyarrow.table({"reward": [1]}), fs.SubTreeFileSystem("bucket", s3)
    print("read", s3.open_input_stream("bucket/old").read())
    with tempfile.TemporaryDirectory() as folder:
        fs.copy_files(HERE, str(Path(folder, "local")))
        fs.LocalFileSystem().delete_file(str(Path(folder, "local")))
    return "bucket/runs", {
        "stream": lambda path: s3.open_output_stream(path).close(),
        "subtree": lambda path: subtree.open_output_stream(path=path[len("bucket/") :]).close(),
        "mkdir": lambda path: s3.create_dir(path, recursive=False),
        "delete": s3.delete_file,
        "copy": lambda path: s3.copy_file("bucket/old", path),
        "move": lambda path: s3.move(path, f"{path}-moved"),
        "file": lambda path: fs.copy_files(HERE, f"s3://{path}{query}"),
        "folder": lambda path: fs.copy_files(
            str(Path(HERE).parents[3] / "examples" / "tutorial"), path, destination_filesystem=s3
        ),
        "parquet": lambda path: pyarrow.parquet.write_table(table, f"s3://{path}{query}"),
        "dataset": lambda path: pyarrow.dataset.write_dataset(
            table,
            path,
            format="ipc",
            filesystem=s3,
            existing_data_behavior="overwrite_or_ignore",
        ),
    }


def write_to(opened):
    with opened as file:
        file.write(b"new")


def with_fsspec():
    import fsspec

    url = f"webhdfs://{address}"
    system, _ = fsspec.core.url_to_fs(url)
    print("read", system.cat_file("/bucket/old"))
    write_to(fsspec.open("memory://runs/kept", "wb"))
    with tempfile.TemporaryDirectory() as folder:
        write_to(fsspec.open(f"simplecache::file://{Path(folder, 'local').as_posix()}", "wb"))
    return "/bucket/runs", {
        "open": lambda path: write_to(fsspec.open(url + path, "wb", auto_mkdir=False)),
        "cached": lambda path: write_to(
            fsspec.filesystem("simplecache", fs=system).open(path, "wb")
        ),
        "inside": lambda path: fsspec.filesystem("dir", path="/bucket", fs=system).pipe_file(
            path[len("/bucket/") :], b"new"
        ),
        "upload": lambda path: system.upload(HERE, path),
        "pipe": lambda path: system.pipe({path: b"new"}),
        "mkdir": system.mkdir,
        "delete": system.rm,
        "copy": lambda path: system.cp_file("/bucket/old", path),
        "move": lambda path: system.mv(path, f"{path}-moved"),
    }


def with_s3fs():
    import s3fs

    async def awaited(path):
        system = s3fs.S3FileSystem(endpoint_url=ENDPOINT, asynchronous=True)
        await system._pipe_file(path, b"new")

    s3 = s3fs.S3FileSystem(endpoint_url=ENDPOINT)
    print("read", s3.cat_file("bucket/old"))
    return "bucket/runs", {
        "open": lambda path: write_to(s3.open(path, "wb")),
        "put": lambda path: s3.put_file(HERE, path),
        "delete": s3.rm_file,
        "awaited": lambda path: asyncio.run(awaited(path)),
        "client": lambda path: s3.call_s3("put_object", Bucket="bucket", Key=path[7:]),
    }


class Refused(Exception):
    pass


def refuse(reason):
    raise Refused(reason)


if listing:
    sys.modules["_rl_harness.observer.remote"].stop_run = refuse
folder, changes = globals()[f"with_{library}"]()
for name, change in changes.items():
    try:
        change(f"{folder}/{name}")
        print("made", name)
    except Refused as refusal:
        print("refused", name, refusal)
train(20)
