"""The AWS lab: a server and a client in one cluster placement group."""

from aws_cdk import IStackSynthesizer, Stack
from constructs import Construct

from benchlab.bundle import build_bundle
from benchlab.settings import Settings
from stacks.bucket import TransferBucket
from stacks.bundle_asset import BundleAsset
from stacks.fingerprint import fingerprint
from stacks.host import Host, Shared
from stacks.host_image import HostImage
from stacks.host_profile import HostProfile
from stacks.host_spec import host_specs
from stacks.outputs import add_outputs
from stacks.provider import Provider
from stacks.site import Site


class LabStack(Stack):
    def __init__(
        self, scope: Construct, settings: Settings, synthesizer: IStackSynthesizer | None = None
    ) -> None:
        super().__init__(
            scope,
            settings.name,
            description="benchlab: a Linux network performance lab",
            synthesizer=synthesizer,
        )
        # W3005 is a DependsOn that a Ref already implies, which the CDK itself writes.
        self.add_metadata("cfn-lint", {"config": {"ignore_checks": ["W3005"]}})
        bucket = TransferBucket(self)
        provider = Provider(self, bucket)
        emptier = provider.resource(self, "BucketEmptier", {"Bucket": bucket.bucket_name})
        bundle = BundleAsset(self, build_bundle())
        site = Site(self, settings, provider)

        server_spec, client_spec = host_specs(settings, fingerprint(bundle.sha256, site.node.id))
        server_image = HostImage(self, server_spec, provider)
        client_image = HostImage(self, client_spec, provider)
        shared = Shared(
            site=site,
            profile=HostProfile(self, bundle),
            bundle=bundle,
            # Every check passes and every route exists before either host starts.
            # Deletion runs backwards, so no host can write to the bucket once it is emptied.
            before_boot=[site, server_image, client_image, emptier],
        )
        server = Host(self, server_spec, server_image, shared)
        client = Host(self, client_spec, client_image, shared, server)
        add_outputs(self, settings, server, client, bucket.bucket_name, site.zone_id)
