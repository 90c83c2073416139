"""`check-gpu`, which measures infill in one short visit to a card. docs/check-gpu.md describes it.

It needs only the standard library, so that it runs under whatever Python the card's host has.
"""
