"""A pull request from its opening to its merge or close.

A *look* is one read of it from the host, with whatever that makes due. A *revision* is one round of changes.
"""
