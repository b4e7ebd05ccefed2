"""Every kind of event, with its name in a history and its fields.

Stored histories must open in every later release. So a name never changes, and a field that is
added has a default.
"""

from harness.core.history.events.base import *
from harness.core.history.events.files import *
from harness.core.history.events.run import *
from harness.core.history.events.state import *
from harness.core.history.events.training import *
