"""Runs a HIP build's own binaries on a simulated AMD card. docs/simulator.md says how."""
