"""The images that the emulated account can see. They are invented, in EC2's shape."""

AL2023 = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel"
DEBIAN = "/aws/service/debian/release/13/latest"
IMAGES: dict[str, dict] = {}


def _volume(device, size=8, deleted=True):
    ebs = {"VolumeSize": size, "DeleteOnTermination": deleted, "Encrypted": False}
    return {"DeviceName": device, "Ebs": ebs}


def _image(architecture="x86_64", **differences):
    image_id = f"ami-{len(IMAGES) + 1:017x}"
    IMAGES[image_id] = {
        "ImageId": image_id,
        "Architecture": architecture,
        "State": "available",
        "EnaSupport": True,
        "RootDeviceType": "ebs",
        "RootDeviceName": "/dev/xvda",
        "BlockDeviceMappings": [_volume("/dev/xvda")],
    } | differences
    return image_id


PUBLIC_PARAMETERS = {
    **{
        f"{AL2023}-{kernel}-{architecture}": _image(architecture)
        for kernel in ("6.1", "6.12", "6.18")
        for architecture in ("x86_64", "arm64")
    },
    f"{DEBIAN}/amd64": _image(),
    f"{DEBIAN}/arm64": _image("arm64"),
}
OWN_LARGE = _image(
    RootDeviceName="/dev/sda1",
    BlockDeviceMappings=[
        {"DeviceName": "/dev/sdb", "VirtualName": "ephemeral0"},
        _volume("/dev/sda1", size=50),
    ],
)
OWN_ARM = _image("arm64")
OWN_PENDING = _image(State="pending")
OWN_WITHOUT_ENA = _image(EnaSupport=False)
OWN_WITH_KEPT_VOLUME = _image(
    BlockDeviceMappings=[_volume("/dev/xvda"), _volume("/dev/sdf", deleted=False)]
)
