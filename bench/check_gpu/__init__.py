"""`check-gpu`, which measures infill in one short visit on a GPU host. See docs/check-gpu.md.

The package needs only the standard library, so that it runs under whatever Python the host has.
"""
