import gzip
import json

from benchlab.settings.instance_types import known_types
from tests.emulator.tools import emulator_python


def test_the_table_agrees_with_what_ec2_answered():
    environment = emulator_python().parent.parent
    (path,) = environment.glob("lib/*/site-packages/moto/ec2/resources/instance_types.json.gz")
    recorded = json.loads(gzip.decompress(path.read_bytes()))
    assert known_types().keys() == recorded.keys()
    for name, known in known_types().items():
        facts, cpus = recorded[name], recorded[name]["VCpuInfo"]
        assert list(known.valid_cores) == sorted(cpus.get("ValidCores", []))
        assert list(known.valid_threads) == sorted(cpus.get("ValidThreadsPerCore", []))
        assert known.nitro == (facts.get("Hypervisor") != "xen")
        assert known.cluster == ("cluster" in facts["PlacementGroupInfo"]["SupportedStrategies"])
