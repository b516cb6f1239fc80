"""The bucket that carries files to and from the hosts, by URLs that the operator presigns."""

from aws_cdk import RemovalPolicy
from aws_cdk import aws_s3 as s3
from constructs import Construct

from stacks.findings import accept


class TransferBucket(s3.Bucket):
    def __init__(self, scope: Construct) -> None:
        # Not auto_delete_objects: its function leaves a log group behind.
        super().__init__(
            scope,
            "Transfers",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        accept(self, "S1", "Access logs would need a second bucket that outlives the lab.")
