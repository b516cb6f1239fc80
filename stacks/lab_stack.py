"""The AWS lab: a server and its clients, by default in one cluster placement group."""

from aws_cdk import (
    Aws,
    DefaultStackSynthesizer,
    IStackSynthesizer,
    PermissionsBoundary,
    Stack,
    Tags,
)
from constructs import Construct

from benchlab.aws.names import DESCRIPTION, LAB_TAG
from benchlab.bundle import build_bundle
from benchlab.roles import client_names
from benchlab.settings import Settings
from benchlab.user_data import without_variables
from stacks.bucket import TransferBucket
from stacks.bundle_asset import BundleAsset
from stacks.expiry import Expiry, schedule_arn
from stacks.fingerprint import fingerprint
from stacks.host import Host, Shared
from stacks.host_image import HostImage
from stacks.host_profile import HostProfile
from stacks.host_spec import host_specs
from stacks.outputs import add_outputs
from stacks.placement import HostPlacement
from stacks.provider import Provider

# W3005 is a DependsOn that a Ref already implies, which the CDK itself writes.
LINT_CONFIG = {"ignore_checks": ["W3005"]}


class LabStack(Stack):
    def __init__(
        self, scope: Construct, settings: Settings, synthesizer: IStackSynthesizer | None = None
    ) -> None:
        boundary = settings.permissions_boundary
        super().__init__(
            scope,
            settings.name,
            description=DESCRIPTION,
            # Where a setting is absent, the CDK's own context key for it holds.
            synthesizer=synthesizer or DefaultStackSynthesizer(qualifier=settings.qualifier),
            permissions_boundary=PermissionsBoundary.from_name(boundary) if boundary else None,
        )
        self.add_metadata("cfn-lint", {"config": LINT_CONFIG})
        # A stack's own tags cannot hold a token.
        Tags.of(self).add(LAB_TAG, Aws.STACK_NAME, exclude_resource_types=["aws:cdk:stack"])
        # The stack gets these too, since a company's rule may refuse a stack without them.
        for key, value in settings.tags:
            Tags.of(self).add(key, value)
        bucket = TransferBucket(self)
        provider = Provider(self, bucket, schedule_arn())
        emptier = provider.resource(self, "BucketEmptier", {"Bucket": bucket.bucket_name})
        bundle = BundleAsset(self, build_bundle())
        placement = HostPlacement(self, settings, provider)

        # Changed user data alone would restart a host, and cloud-init would not run it again.
        # The bundle's URL changes with the qualifier.
        built_on = fingerprint(
            bundle.sha256,
            without_variables(),
            placement.node.id,
            self.resolve(bundle.url),
            settings.placement_group,
        )
        server_spec, client_spec = host_specs(settings, built_on)
        names = client_names(settings.clients)
        host_ids = [server_spec.id, *map(client_spec.id_of, names)]
        self.expiry = Expiry(self, settings.ttl_seconds, provider, host_ids)
        # Deletion runs backwards, so the schedule is still there to retry whatever gets stuck.
        for part in (placement, emptier):
            part.node.add_dependency(self.expiry)
        server_image = HostImage(self, server_spec, provider)
        # One for all clients, so that one added later starts from the same image.
        client_image = HostImage(self, client_spec, provider)
        profile = HostProfile(self, bundle, provider)
        shared = Shared(
            placement=placement,
            profile=profile,
            bundle=bundle,
            deadline=self.expiry.deadline,
            # The expiry is armed, every check passes and every route exists before a host starts.
            # Deletion runs backwards, so no host can write to the bucket once it is emptied,
            # and the role and the VPC are swept only when the hosts have gone.
            before_boot=[self.expiry, placement, server_image, client_image, emptier, profile],
        )
        server = Host(self, "server", server_spec, server_image, shared)
        clients = [Host(self, name, client_spec, client_image, shared, server) for name in names]
        facts = {
            "Bucket": bucket.bucket_name,
            "Zone": placement.zone_id,
            "Deadline": shared.deadline,
        }
        add_outputs(self, settings, server, clients, facts)
