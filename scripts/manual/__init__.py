"""The parts of scripts/reference.py."""
