"""`make results`, which predicts every result again and rewrites the figures in the docs.

See docs/results.md. The package needs only the standard library.
"""
