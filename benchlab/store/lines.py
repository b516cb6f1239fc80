"""A trial as JSON, for trials.jsonl, `--json` and `--csv`."""

from benchlab.agents import Json
from benchlab.findings import sentences
from benchlab.findings.limits import disturbed
from benchlab.findings.rejections import WRONG_REPLIES
from benchlab.model.metrics import METRICS
from benchlab.model.run import Manifest
from benchlab.model.trial import REJECTING, Effect, Trial


def trial_json(trial: Trial, manifest: Manifest) -> Json:
    """Return the evidence without the histogram, and what follows from it.

    The derived keys are for other programs. benchlab works them out again when it reads a run.
    """
    metrics = {key: m.of(trial) if trial.cpu_us_per_request else None for key, m in METRICS.items()}
    limits, rate_leads = sentences([trial], Effect.limit), manifest.lead is manifest.rate
    return {
        **trial.model_dump(mode="json", include={"server", "round", "configuration"}),
        "valid": trial.valid,
        **metrics,
        **trial.model_dump(mode="json", exclude={"latency_histogram_us"}),
        "cores": trial.cores,
        "reasons": sentences([trial], *REJECTING),
        "transient": trial.transient,
        "wrong_replies": trial.has(*WRONG_REPLIES),
        "disturbed": trial.has(disturbed),
        "lower_bound": limits if rate_leads else [],
        "limited_by": [] if rate_leads else limits,
        "warnings": sentences([trial], Effect.warning),
        **({"rate": trial.rate, "kept": trial.kept} if trial.phase else {}),
    }
