"""botocore, through which boto3 and aiobotocore reach S3."""
