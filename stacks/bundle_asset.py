"""The source bundle as a file asset, byte for byte, so that a host can check its hash."""

from pathlib import Path

from aws_cdk import Aws, FileAssetPackaging, Stack, Stage
from constructs import Construct

from benchlab.bundle import Bundle


class BundleAsset(Construct):
    def __init__(self, scope: Construct, bundle: Bundle) -> None:
        super().__init__(scope, "Bundle")
        stage = Stage.of(self)
        assert stage
        file_name = f"asset.{bundle.sha256}.tar.gz"
        Path(stage.outdir, file_name).write_bytes(bundle.content)
        location = Stack.of(self).synthesizer.add_file_asset(
            source_hash=bundle.sha256,
            file_name=file_name,
            packaging=FileAssetPackaging.FILE,
            display_name="benchlab's source",
        )
        bucket, key = location.bucket_name, location.object_key
        self.sha256 = bundle.sha256
        self.url = f"https://{bucket}.s3.{Aws.REGION}.{Aws.URL_SUFFIX}/{key}"
        self.bucket_arn = f"arn:{Aws.PARTITION}:s3:::{bucket}"
        self.object_arn = f"{self.bucket_arn}/{key}"
