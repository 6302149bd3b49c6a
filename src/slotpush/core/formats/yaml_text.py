"""YAML as people write it, with every value left as text. `schema` gives the values their types."""

import io
import json
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from slotpush.core.errors import SlotpushError, require

MAX_BYTES = 1_000_000
MAX_EXPANDED = 5_000_000  # characters, with every alias written out


class _TooLarge(Exception):
    pass


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that a name such as `no` or `007` survives and `1e-3` can be read."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Ten lines of aliases to aliases can stand for a billion values, so count before building."""

        @cache
        def size(node: yaml.Node) -> int:
            if isinstance(node, yaml.ScalarNode):
                return 1 + len(node.value)
            items = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            return 1 + sum(map(size, items))

        if size(node) > MAX_EXPANDED:
            raise _TooLarge
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(
                    problem="a key is a list or a mapping", problem_mark=key.start_mark
                )
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        mapping = super().construct_mapping(node, deep)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            mapping = {**defaults, **mapping} if isinstance(defaults, dict) else mapping
        return mapping


def read_text(path: Path) -> str:
    require(path.is_file(), f"There is no file at {path}.")
    require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES:,} bytes for YAML.")
    return decode_text(path.read_bytes(), path)


def decode_text(data: bytes, path: Path) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise SlotpushError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Any:
    file = io.StringIO(text)
    file.name = str(path)  # for PyYAML's messages
    try:
        # `ros2 topic echo` ends a message with `---`, which starts an empty document.
        documents = [document for document in yaml.load_all(file, _TextLoader) if document != ""]
    except _TooLarge:
        raise SlotpushError(
            f"{path} has aliases (`*name`) that repeat it to over {MAX_EXPANDED:,} characters. "
            "Remove them, or write the values out."
        ) from None
    except yaml.reader.ReaderError as error:
        raise SlotpushError(
            f"{path} is not UTF-8 text (character {error.position}). Save it as UTF-8."
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise SlotpushError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}. Look there and just above for a tab, "
            "a no-break space, or a missing colon or bracket."
        ) from error
    require(
        len(documents) < 2, f"{path} holds {len(documents)} YAML documents, between `---` lines. Keep one."
    )
    return documents[0] if documents else None
