"""Checks each change that boto3, or anything else built on botocore, is about to make to S3."""

from __future__ import annotations

from typing import Any

from ...observer import remote
from ...observer.imports import when_imported
from ...observer.patching import around

IN_SERVERS = True


def install() -> None:
    when_imported("botocore.client", lambda m: around(m.BaseClient, "_make_api_call", _call))
    when_imported("aiobotocore.client", lambda m: around(m.AioBaseClient, "_make_api_call", _call))
    # On some GPU machines, boto3 uploads through a C library and not through its client.
    when_imported("s3transfer.crt", lambda m: around(m.CRTTransferManager, "upload", _upload))


def _call(call: Any, client: Any, operation_name: str, api_params: Any) -> Any:
    service = client.meta.service_model
    if service.service_name == "s3" and _writes(service.operation_model(operation_name)):
        for each in api_params.get("Delete", {}).get("Objects") or [api_params]:
            url = f"s3://{api_params.get('Bucket', '')}/{each.get('Key', '')}"
            remote.before_write(url, makes_folder=operation_name == "CreateBucket")
    return call(client, operation_name, api_params)


def _writes(operation: Any) -> bool:
    reads = operation.http["method"] in ("GET", "HEAD") or operation.name == "SelectObjectContent"
    return not reads


def _upload(
    upload: Any, manager: Any, fileobj: Any, bucket: str, key: str, *args: Any, **kwargs: Any
) -> Any:
    remote.before_write(f"s3://{bucket}/{key}")
    return upload(manager, fileobj, bucket, key, *args, **kwargs)
