"""Pushing contracts: what is checked, what is stored, and how their schemas enter subjects."""
