"""What a host is; the clients share one spec. A host whose spec changes is replaced."""

from dataclasses import astuple, dataclass

from benchlab.settings import Settings
from benchlab.settings.cpu_options import CpuOptions
from stacks.fingerprint import fingerprint


@dataclass(frozen=True)
class HostSpec:
    role: str
    instance_type: str
    cpus: CpuOptions | None
    os: str
    kernel: str
    ami: str | None
    tuning: str
    key_name: str | None
    built_on: str
    """A fingerprint of whatever else the host cannot outlive."""
    has_data_interface: bool = False

    @property
    def id(self) -> str:
        return self.id_of(self.role)

    def id_of(self, host: str) -> str:
        *parts, has_data_interface = astuple(self)
        if has_data_interface:
            parts.append("data interface")
        return host.title() + fingerprint(*parts)


def host_specs(settings: Settings, built_on: str) -> tuple[HostSpec, HostSpec]:
    server = HostSpec(
        role="server",
        instance_type=settings.server_type,
        cpus=settings.server_cpus,
        os=settings.os,
        kernel=settings.kernel,
        ami=settings.ami,
        tuning=settings.tuning,
        key_name=settings.key_name,
        built_on=built_on,
        has_data_interface=settings.has_data_interface,
    )
    client = HostSpec(
        role="client",
        instance_type=settings.client_type,
        cpus=settings.client_cpus,
        os=settings.os,
        kernel=settings.kernel,
        ami=None,
        tuning="client",
        key_name=settings.key_name,
        built_on=server.id,  # It learns the server's address once, at first boot.
    )
    return server, client
