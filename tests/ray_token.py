"""For tests that start Ray in their own process.

A process keeps the first token that it has read, so a later Ray with another would not start.
"""

import secrets

RAY_TOKEN = secrets.token_hex(32)
