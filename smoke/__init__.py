"""scripts/smoke: the lab under taskcat, on a real account. See docs/smoke.md."""
