"""What a run will do to the user's own machines, for them to agree to."""

from collections.abc import Iterable

from benchlab.designs import design_of
from benchlab.designs.schedule import most_reboots
from benchlab.durations import format_seconds
from benchlab.experiments import Configuration
from benchlab.model.plan import Plan, Variant
from benchlab.runner.heartbeat import SILENCE_SECONDS
from benchlab.seam import Lab
from benchlab.servers import Recipe


def describe_changes(plan: Plan, lab: Lab) -> str:
    clients = " and ".join(host.name for host in lab.clients.values())
    design = design_of(plan)
    tried = [each for recipe in plan.recipes.values() for each in design.to_probe(recipe)]
    lines = [
        "On every machine, and left there afterwards:",
        f"  the folder {lab.home}",
        "  gcc, make, liburing, Lua, OpenSSL, ethtool, tc, nft, auditctl and perf, where missing",
        *(line for recipe in plan.recipes.values() for line in _own_server(recipe, lab)),
        *(_for_files(tried, lab) if plan.experiment.protocol == "files" else []),
        f"On {clients}, and put back afterwards:",
        *_tunings([design.asked_of_client()]),
        f"On {lab.server.name}, and put back afterwards:",
        *_tunings(tried),
        "If this run is killed or loses its connection, each machine puts itself back "
        f"{format_seconds(SILENCE_SECONDS)} after the trial under way.",
        "The service benchlab-watchdog does that, and is removed afterwards.",
    ]
    if any(each.boot_parameters for each in plan.variants):
        times = f"up to {most_reboots(design.batches())} times"
        if plan.budget:
            times += f" in {plan.rounds} rounds, and as often in each round that time allows beyond"
        lines.append(f"{lab.server.name} will REBOOT {times}.")
        lines.append("If the run is cut short, it may REBOOT by itself to undo kernel parameters.")
    if any("boot.selinux" in each.tunings for each in plan.variants):
        lines.append("If it runs SELinux, it may relabel all of its files when that is on again.")
    if design.asked_of_client().boot_parameters:
        lines += [
            f"{clients} will REBOOT up to 2 times, also if the run is cut short, unless benchlab "
            "runs there.",
            "To leave a client as it is, give an experiment file client_tunings = {}.",
        ]
    chosen = [step for step in plan.experiment.steps if step.name in plan.chosen_steps]
    lines += [f"Risk of {step.name}: {step.risk}" for step in chosen if step.risk]
    return "\n".join(lines)


def _own_server(recipe: Recipe, lab: Lab) -> list[str]:
    names = dict.fromkeys(name for each in recipe.packages for name in (each.apt, each.dnf) if name)
    changes = {
        "these packages, where missing:": ", ".join(names),
        "Docker, where missing, and the image": recipe.image,
        "what this does as root:": recipe.build,
    }
    lines = [f"  {lead} {what}" for lead, what in changes.items() if what]
    return [f"On {lab.server.name}, for {recipe.name}, and left there:", *lines] if lines else []


def _for_files(tried: list[Variant], lab: Lab) -> list[str]:
    settings = {pair for each in tried for pair in each.options.items()}
    lines = [
        f"On {lab.server.name}, in {lab.home}/files, and left there until you delete it:",
        "  up to 1 GiB of content, and a certificate with its key",
    ]
    if ("content", "disk") in settings:
        lines += [
            "  COLD CONTENT OF HALF THE SIZE OF ITS MEMORY, and at least 1.5 GiB",
            "During each cold trial its page cache is emptied, and most of its memory held aside.",
        ]
    if ("transport", "ktls") in settings:
        lines.append("Its tls module is loaded, and stays until the next boot.")
    return lines


def _tunings(configurations: Iterable[Configuration]) -> list[str]:
    values: dict[str, dict[str, None]] = {}
    for configuration in configurations:
        for name, value in configuration.tunings.items():
            shown = ("on" if value else "off") if isinstance(value, bool) else str(value)
            values.setdefault(name, {})[shown] = None
    return [f"  {name} = {' and '.join(shown)}" for name, shown in sorted(values.items())]
