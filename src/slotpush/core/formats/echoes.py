"""Stamped messages, as `ros2 topic echo` and `rostopic echo` print them."""

import re
from pathlib import Path
from typing import Any

from slotpush.core.formats.yaml_text import parse_yaml

# Both print these among the messages. The count of lost messages runs on into the next `---`.
_CHATTER = r"A message was lost!!!|\s*total count.*?(?=---|$)|WARNING:.*|Is /clock being.*|\^C.*|\[[A-Z]+\].*"


def echoed_messages(text: str, path: Path) -> list[dict[str, Any]]:
    """The first and the last whole message, without their headers. Empty if the text is no echo."""
    if not re.search(r"^header:", text, re.MULTILINE):
        return []
    *ended, rest = re.split(r"(?m)^---\s*$", re.sub(f"(?m)^(?:{_CHATTER})", "", text))
    # Ctrl-C may have cut off a message that no `---` ends.
    whole = [part for part in ended if re.search(r"^header:", part, re.MULTILINE)] or [rest]
    messages = [parse_yaml(part, path) for part in (whole[0], whole[-1])]
    return [{**message, "header": None} for message in messages if isinstance(message, dict)]
