"""The agent's command line: the user data's stages, the operator's calls and benchlab-host."""

from __future__ import annotations

import argparse
import json
import os
import sys
from pathlib import Path

from agent import boot, by_hand, calls, flame, packages, ssm_agent, watchdog
from agent.build import build
from agent.errors import AgentError, BadUsage
from agent.machine import Machine
from agent.package_manager import PackageManager
from agent.server import stop_server


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="agent")
    parser.add_argument("--home", type=Path, default=Path("/opt/benchlab"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("ssm-agent").add_argument("url")
    commands.add_parser("packages").add_argument("--tools", action="store_true")
    commands.add_parser("repair-packages")
    commands.add_parser("build").add_argument("sha256")
    commands.add_parser("adopt").add_argument("identity", nargs=3)
    commands.add_parser("boot")
    commands.add_parser("stop-server")
    reach = commands.add_parser("reach")
    reach.add_argument("seconds", type=int)
    reach.add_argument("--ssm", action="store_true")
    commands.add_parser("banner")
    commands.add_parser("watchdog")
    commands.add_parser("call").add_argument("name")

    host = commands.add_parser("host", prog="benchlab-host", description="Work on this host.")
    actions = host.add_subparsers(dest="action", required=True)
    status = actions.add_parser("status", help="read back the tuning in force")
    tune = actions.add_parser("tune", help="change the tuning and restart the server")
    tune.add_argument(
        "name",
        metavar="stock|extreme|unsafe|2021|STEP",
        help="a set; the published baseline; or that baseline with every step up to STEP",
    )
    tune.add_argument("--preview", action="store_true", help="only show what would change")
    graph = actions.add_parser("flame", help="make a flame graph of this host under load")
    graph.add_argument("--seconds", type=float, default=10, help="how long to sample (10)")
    graph.add_argument("--out", type=Path, default=Path("flame.html"), help="(flame.html)")
    for action in (status, tune):
        action.add_argument("--json", action="store_true", help="print JSON")
    return parser.parse_args(argv)


def dispatch(machine: Machine, arguments: argparse.Namespace) -> None:
    command = arguments.action if arguments.command == "host" else arguments.command
    if command == "call":
        print(json.dumps(calls.answer(machine, arguments.name, json.load(sys.stdin))))
    elif command == "banner":
        by_hand.banner(machine)
    elif command == "watchdog":
        watchdog.watch(machine)
    elif command == "status":
        by_hand.status(machine, as_json=arguments.json)
    elif command == "flame":
        flame.flame(machine, arguments.seconds, arguments.out.absolute())
    elif command == "reach":
        boot.reach(machine, arguments.seconds, ssm=arguments.ssm)
    elif command == "ssm-agent":
        ssm_agent.install(machine, arguments.url)
    elif command == "repair-packages":
        PackageManager(machine).finish_interrupted()
    elif command == "packages":
        packages.require_all(machine)
        if arguments.tools and (missing := packages.install_tools(machine)):
            print(f"Not available here: {', '.join(missing)}")
    else:
        with machine.locked():
            if command == "build":
                build(machine, arguments.sha256)
            elif command == "adopt":
                boot.adopt(machine, *arguments.identity)
            elif command == "boot":
                boot.boot(machine)
            elif command == "stop-server":
                stop_server(machine)
            else:
                by_hand.tune(
                    machine, arguments.name, preview=arguments.preview, as_json=arguments.json
                )


def main() -> None:
    arguments = parse(sys.argv[1:])
    # The server runs as nobody, and must be able to read what root builds.
    os.umask(0o022)
    try:
        dispatch(Machine(arguments.home), arguments)
    except (AgentError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, BadUsage) else 1)


if __name__ == "__main__":
    main()
