"""Talking to an AWS account: its session, its errors and the services that a lab uses."""
