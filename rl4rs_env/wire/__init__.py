"""What client and server agree on. Nothing here does I/O.

exact   settings that JSON would change
frames  the binary encoding
spaces  spaces as plain data
values  observations and actions in JSON, and back
"""

JSON = "application/json"
FRAMES = "application/x-rl4rs-frames"

#: Our server sends it back, which ties each reply to its request.
KEY_HEADER = "Idempotency-Key"
#: Optional, and rising: it lets the server refuse a straggler whose key it has long forgotten.
SEQUENCE_HEADER = "Idempotency-Sequence"
REPLAY_HEADER = "Idempotent-Replay"
#: On every reply of our server: the words `idempotency`, `frames`, `exact` and `batches`.
FEATURES_HEADER = "Env-Features"

#: How old gym tells a time limit from a true end. It is False if both came at once.
TIME_LIMIT = "TimeLimit.truncated"
#: JSON has no infinity.
HUGE = 1e100
MAX_NESTING = 32

#: When a reset is to give the env's `fingerprint`.
NOW, IF_DUE = "now", "if-due"
#: Begins the fingerprint of an env that runs only code which is known to keep no state elsewhere.
COMPLETE = "complete:"

SLATE_IDS = ("SlateRecEnv-v0", "SeqSlateRecEnv-v0")

# The `code` of the errors that a client acts on.
BAD_REQUEST = "bad-request"
ENV_FAILED = "env-failed"
UNKNOWN_INSTANCE = "unknown-instance"
