"""Carries out a plan: takes the hosts, makes each trial, and puts the hosts back."""
