"""The source bundle as a file asset, byte for byte, so that a host can check its hash."""

from pathlib import Path

from aws_cdk import Aws, Stage
from aws_cdk import aws_s3_assets as s3_assets
from constructs import Construct

from benchlab.bundle import Bundle


class BundleAsset(Construct):
    def __init__(self, scope: Construct, bundle: Bundle) -> None:
        super().__init__(scope, "Bundle")
        stage = Stage.of(self)
        assert stage
        path = Path(stage.outdir, "bundle.tar.gz").absolute()
        path.write_bytes(bundle.content)
        asset = s3_assets.Asset(
            self,
            "Asset",
            path=str(path),
            asset_hash=bundle.sha256,
            display_name="benchlab's source",
        )
        bucket, key = asset.s3_bucket_name, asset.s3_object_key
        self.sha256 = bundle.sha256
        self.url = f"https://{bucket}.s3.{Aws.REGION}.{Aws.URL_SUFFIX}/{key}"
        self.bucket_arn = f"arn:{Aws.PARTITION}:s3:::{bucket}"
        self.object_arn = f"{self.bucket_arn}/{key}"
