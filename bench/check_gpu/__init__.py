"""`check-gpu`, which measures infill in one short session on a GPU host. See docs/check-gpu.md.

Messages and file names call a session a "visit". The package needs only the standard library, so
that it runs under whatever Python the host has.
"""
