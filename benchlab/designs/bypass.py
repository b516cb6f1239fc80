"""A grid of TCP stacks, body sizes and numbers of workers. Each stack is called an arm."""

from collections.abc import Iterator

from benchlab.designs.base import Design, Part, control_of
from benchlab.designs.capabilities import Capabilities
from benchlab.errors import BadInput, BenchlabError
from benchlab.experiments import Change, Configuration
from benchlab.model.plan import Contrast, Plan, Variant
from benchlab.seam import Lab
from benchlab.servers import Recipe

KERNEL = "kernel"
"""The arm that has no step."""
ESSENTIAL = ("data-path", "server.workers", "queues", "server.stack")
"""Without one of these, a variant would be measured under another's name."""
# A socket that retransmits would move to another queue, whose worker does not know it.
KEEP_QUEUE = Change(tunings={"sysctl.net.core.txrehash": 0})


class Bypass(Design):
    name = "bypass"
    default_rounds = 5

    def in_lab(self, lab: Lab) -> Plan:
        if (path := lab.data_path) is None:
            raise BadInput(
                f"{self.experiment.name} needs a second interface on the server, and this "
                f"{lab.kind} lab has none.\n"
                "An aws or vm lab has one with -c preset=bypass, and the local lab with one client."
            )
        return (
            super().in_lab(lab).having(data_address=path.address, client_picks_queue=path.is_veth)
        )

    def asked_of_client(self) -> Configuration:
        changes = [KEEP_QUEUE] if self.plan.client_picks_queue else []
        return super().asked_of_client().then("client", changes)

    def to_probe(self, recipe: Recipe) -> list[Variant]:
        """A body's size changes nothing that a host could refuse."""
        assert self.experiment.sweep
        return list(self._grid(recipe, self.experiment.sweep.bodies[0]))

    def part(self, recipe: Recipe, host: Capabilities) -> Part:
        assert self.experiment.sweep
        variants, contrasts = [], []
        for body in self.experiment.sweep.bodies:
            for tried, each in zip(self.to_probe(recipe), self._grid(recipe, body), strict=True):
                refused = host.refusals_in(tried)
                lack = next((refused[name] for name in ESSENTIAL if name in refused), None)
                found = {"unsupported": refused, "not_applied": lack}
                contrasts.append(Contrast(name=each.name, factors=each.factors).having(**found))
                variants += [] if lack else [each.without(refused)]
        if not variants:
            raise BenchlabError(
                f"No point of the sweep can be measured: {contrasts[0].not_applied}.\n"
                "Lower sweep.workers, or use a larger server."
            )
        first = variants[0]
        control, against_itself = control_of(first, f"{first.name} again")
        # Each arm is profiled once, where the stack weighs most.
        variants = [v.having(is_profiled=_is_beside(v, first)) for v in variants]
        contrasts = [_with_sides(each, variants) for each in contrasts]
        return Part([*variants, control], [against_itself, *contrasts])

    def _grid(self, recipe: Recipe, body: int) -> Iterator[Variant]:
        assert self.experiment.sweep
        start = self.start(recipe)
        lines = self.experiment.lineages(self.steps(recipe))
        path = {"data-path": self.plan.data_address} if self.plan.data_address else {}
        for workers in self.experiment.sweep.workers:
            options = {"workers": str(workers), "body": str(body)}
            place = Change(tunings={**path, "queues": workers}, options=options)
            on_client = {"queues": workers} if self.plan.client_picks_queue else {}
            for arm, line in {KERNEL: [], **lines}.items():
                description = line[-1].description if line else start.description
                variant = start.then(f"{arm}-{body}b-{workers}w", [*line, place], description)
                if variant.options.get("stack") == "dpdk":  # It sets up the card's queues itself.
                    variant = variant.without(["queues"])
                factors = {"arm": arm, "body_bytes": body, "workers": workers}
                yield variant.having(factors=factors, client_tunings=on_client)


def _is_beside(one: Variant, other: Variant) -> bool:
    return all(one.factors[key] == other.factors[key] for key in ("body_bytes", "workers"))


def _with_sides(contrast: Contrast, variants: list[Variant]) -> Contrast:
    """Tuning can cost the kernel some, and that must not pass for a gain from bypassing it."""
    if contrast.not_applied or contrast.factors["arm"] == KERNEL:
        return contrast
    (own,) = (each for each in variants if each.name == contrast.name)
    beside = (each for each in variants if _is_beside(each, own))
    kernels = [each.name for each in beside if each.options.get("stack", KERNEL) == KERNEL]
    rivals = [] if own.name in kernels else kernels
    return contrast.having(before=next(iter(kernels), None), after=own.name, rivals=rivals)
