"""fsspec, and the file systems that are built on it, such as s3fs and gcsfs."""
