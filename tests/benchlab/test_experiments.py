import pytest

from benchlab.cli.measuring import plan_of
from benchlab.errors import BadInput
from benchlab.experiments import load_experiment
from benchlab.experiments.loading import FOLDER

STEP = '[[steps]]\nname = "mine"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "own.toml").write_text(text)
        return load_experiment(str(tmp_path / "own.toml"))

    return load


@pytest.mark.parametrize(
    "tunings",
    [
        'tunings = { "sysctl.net.core.somaxconn" = 8192, "boot.nosmt" = true, gro = false }',
        'tunings = { sysctl.net.core.somaxconn = 8192, boot.nosmt = true, gro = " Off " }',
        "[steps.tunings]\nsysctl.net.core.somaxconn = 8_192\nboot.nosmt = true\ngro = false",
    ],
)
def test_any_sysctl_or_kernel_parameter_is_a_step(load, tunings):
    experiment = load(STEP + tunings)
    assert (experiment.name, experiment.server, experiment.load.connections) == (
        "own",
        "tserve",
        256,
    )
    (step,) = experiment.steps
    assert step.tunings == {"sysctl.net.core.somaxconn": 8192, "boot.nosmt": True, "gro": False}


def test_it_can_go_on_from_a_built_in_one(load):
    own = load(
        f'extends = "http"\n[load]\nconnections = 64\n{STEP}options = {{ steering = false }}'
    )
    http = load_experiment("HTTP")
    assert (own.steps[:-1], own.baseline) == (http.steps, http.baseline)
    assert (own.load.connections, own.load.headers) == (64, http.load.headers)
    assert own.steps[-1].options == {"steering": "off"}


TIDY = """extends = "http"
default_baseline = "2021"
[load]
connections = 64
headers = ["Host: a"]
[[steps]]
name = "2026"
on_top = true
after = "baseline"
requires = ["rx-usecs", "server.idle_threads"]
tunings = { rx-usecs = 8, boot.Odd_Case = 1 }
options = { idle_threads = "off" }
"""


@pytest.mark.parametrize(
    ("tidy", "typed"),
    [
        ("extends", "\N{ZERO WIDTH NO-BREAK SPACE}  Extends"),
        ("\n", " \r\n"),
        ('default_baseline = "2021"', "default-baseline = 2021"),
        ("[load]\nconnections = 64", '[Load]\nCONNECTIONS = " 64 "'),
        ('["Host: a"]', '"Host: a"'),
        ('["Host: a"]', '{ Host = "a" }'),
        ('[[steps]]\nname = "2026"', "[[Steps]]\nName = 2026"),
        ("on_top = true", 'onTop = "true"'),
        ('["rx-usecs", "server.idle_threads"]', '"RX_usecs, Server.Idle-Threads"'),
        ('"baseline"', '"Baseline"'),
        ("boot.", "Boot."),
        ('idle_threads = "off"', "Idle-Threads = false"),
        ("rx-usecs = 8", 'RX_usecs = "8"'),
    ],
)
def test_a_file_as_people_type_it(load, tidy, typed):
    assert tidy in TIDY
    assert load(TIDY.replace(tidy, typed)) == load(TIDY)


def test_a_step_follows_another_whatever_the_case(load):
    step = '[[steps]]\nname = "{}"\ntunings = {{ rx-usecs = {} }}\n'.format
    experiment = load(step("First", 1) + step("second", 2) + step("Third", 3) + 'after = "FIRST"')
    line = experiment.lineages(experiment.steps)["Third"]
    assert [each.name for each in line] == ["First", "Third"]


def test_the_built_in_one_passes_the_checks_that_a_users_does(load):
    assert load((FOLDER / "http.toml").read_text()).steps == load_experiment("http").steps


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no steps"),
        ('[steps]\nname = "a"', r"it has no steps.\nStart each with \[\[steps\]\]"),
        (STEP, "step 1: mine changes nothing"),
        (f'extends = "http"\n{STEP}tuning = {{ gro = false }}', "step 1: 'tuning' .* mean tunings"),
        ('extends = "htp"', "Choose from: .*http"),
        ('extends = "http"\nExtends = "udp"', "extends is set twice"),
        ('extends = "http"\nload.conections = 1', "load: 'conections' .* mean connections"),
        (STEP + "tunings = { rx-usecs = 1, rx_usecs = 2 }", "rx-usecs is set twice"),
        pytest.param("#" * 2**21, "over 1 MiB", id="huge"),
        pytest.param("a = " + "[" * 9999, "nest too deep", id="deep"),
        pytest.param("a = " + "9" * 9999, "too long", id="long"),
        ('extend = "http"', "Did you mean extends"),
        (STEP + 'tunings = { "net.core.somaxconn" = 1 }', "put sysctl. or boot. before it"),
        (STEP + "tunings = { gor = false }", "no tuning 'gor'; write gro if"),
        (STEP + "tunings = { zzz = false }", "no tuning 'zzz'; choose from .* gro,"),
        (STEP + "tunings = { boot.fake_numa = true }", "write boot.fake-numa if"),
        (STEP + 'tunings = { boot.fake-numa = "true" }', "in quotes is not a value"),
        (STEP + "tunings = { queues = 99999999999 }", "up to 2,147,483,647"),
        (STEP + 'options = { engine = "epoll", Engine = "uring" }', "engine is set twice"),
        (STEP + "tunings = { rx-usecs = -1 }", "step mine: -1 is not a value of rx-usecs"),
        (STEP + "tunings = { irq-affinity = false }", "give true, or leave it out"),
        (f"client_tunings.gor = false\n{STEP}tunings.gro = false", "no tuning 'gor'"),
        (STEP + 'tunings = { "boot.a" = "b; reboot" }', "no spaces or quotes"),
        (STEP + 'tunings = { "sysctl.../../etc/passwd" = 1 }', "not a sysctl's name"),
        (STEP + 'tunings = { "sysctl.net.ipv4.tcp_rmem" = [1, 2] }', "Give it a number"),
        (STEP + 'options = { engine = "kqueue" }', "choose from epoll, uring"),
        (STEP + 'requires = ["xps"]\ntunings = { gro = false }', "requires xps"),
        ('[[steps]]\nname = "../a"\ntunings = { gro = false }', "not a step's name"),
        ('[[steps]]\nname = "Control"\ntunings = { gro = false }', "has its own use"),
        (2 * (STEP + "tunings = { gro = false }\n"), "two steps are named mine"),
        ('extends = "http"\nserver = "nginx2"', "Choose from: .*tserve"),
        ('extends = "http"\nload.connections = 0', "load: connections: .* greater than"),
        ('extends = "http"\nload.headers = ["a: b\\r\\nc: d"]', "not a header"),
    ],
)
def test_a_fault_is_named_with_its_place(load, text, message):
    with pytest.raises(BadInput, match=rf"own\.toml: .*(\n.*)?{message}") as refusal:
        load(text)
    assert len(str(refusal.value).splitlines()) <= 2


@pytest.fixture
def plan_for(tmp_path, monkeypatch):
    """Plans a file with no server key, as `benchlab run own.toml --server ...` does."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab.toml").write_text(
        '[servers.plain]\nrun = "./go {port}"\n'
        '[servers.pooled]\nrun = "./go {port} {pool}"\noptions.pool = { small = "1", big = "9" }'
    )

    def plan_for(servers, options):
        (tmp_path / "own.toml").write_text(f"{STEP}options = {{ {options} }}")
        return plan_of("own.toml", [servers], None, None, None, None, False)

    return plan_for


@pytest.mark.parametrize("servers", ["pooled", "plain,Pooled"])
def test_a_step_may_set_an_option_of_a_server_on_the_command_line(plan_for, servers):
    plan = plan_for(servers, 'pool = "big"')
    assert plan.variants[-1].options == {"pool": "big"}


@pytest.mark.parametrize(
    ("servers", "options", "message"),
    [
        ("pooled", 'pool = "bigg"', "no pool = bigg; choose from small, big"),
        ("plain,pooled", 'pol = "big"', "no option pol"),
        ("plain", 'pool = "big"', "no option pool"),
    ],
)
def test_an_option_that_no_such_server_has_is_refused(plan_for, servers, options, message):
    with pytest.raises(BadInput, match=message):
        plan_for(servers, options)


def test_the_clients_tunings_can_be_replaced_and_common_ones_override_them(load):
    step = f"{STEP}tunings.gro = false"
    assert load(f"client_tunings = {{}}\n{step}").client().tunings == {}
    tunings = load(f"common.rx-usecs = 8\n{step}").client().tunings
    assert (tunings["rx-usecs"], tunings["adaptive-rx"]) == (8, False)


def test_the_default_sweep_has_each_published_point():
    sweep = load_experiment("bypass").sweep
    assert {point.workers for point in sweep.published} <= set(sweep.workers)
