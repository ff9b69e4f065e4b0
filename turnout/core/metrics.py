"""What this process has counted, for Prometheus. No label names a workspace or holds a user's text."""

from prometheus_client import Counter, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_QUICK = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_SLOW = (0.01, 0.05, 0.25, 1, 2.5, 10, 30, 60, 150, 300, 600, 1800)

HTTP_SECONDS = Histogram(
    "turnout_http_seconds", "Until a reply begins.", ["method", "route", "status"], buckets=_QUICK
)
EVENTS = Counter("turnout_events", "Events offered to the inbox.", ["outcome"])
DECISION_SECONDS = Histogram(
    "turnout_decision_seconds", "From the start of routing to its decision.", ["tier"], buckets=_QUICK
)
STEP_SECONDS = Histogram(
    "turnout_step_seconds", "One try of an activity.", ["step", "outcome"], buckets=_SLOW
)
TRIAGES = Counter("turnout_triages", "Triage runs that have ended.", ["outcome"])
TOKENS = Counter("turnout_model_tokens", "Tokens of model calls.", ["purpose", "direction"])
COST = Counter("turnout_model_cost_usd", "The cost of calls to models with a known price.", ["purpose"])
