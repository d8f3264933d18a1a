"""The Payload types pane: a tree of types for each call."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from pbdebug.model import Call, Node
from pbdebug.panes.rows import ORDER, UNKNOWN, Row, Traces


def _size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1000:.1f} kB" if size < 1e6 else f"{size / 1e6:.1f} MB"


def _type(node: Node | None) -> str:
    if node is None:
        return ""
    return (
        node.cls
        + ("" if node.size is None else f" ({node.size:,})")
        + ("  refused" if node.refused else "")
    )


def _call_rows(
    label: str, calls: Sequence[Call | None], heads: list[str], absent: list[str]
) -> list[Row]:
    nodes = [{node.path: node for node in call.nodes} if call else {} for call in calls]
    tree = []
    for path in {**nodes[0], **nodes[1]}:
        found = [side.get(path) for side in nodes]
        values = [_type(node) or absent[side] for side, node in enumerate(found)]
        classes = {node.cls for node in found if node}
        mark = "differs" if len(classes) > 1 else "equal"
        if any(node and node.refused for node in found):
            mark = "problem"
        tree.append(Row(path, (values[0], values[1]), mark, 1 + path.count(".") + path.count("[")))
    worst = min((row.mark for row in tree), key=ORDER.__getitem__, default="equal")
    # The calls that carry the task stay in view; the rest fold away.
    mark = (
        "differs"
        if worst == "equal" and label.endswith((" arguments", "run_module", "exec_command"))
        else worst
    )
    return [Row(label, (heads[0], heads[1]), mark), *tree]


def rows(traces: Traces) -> Iterator[Row]:
    absent = [
        "not sent" if trace and "all" not in trace.unknown else UNKNOWN if trace else ""
        for trace in traces
    ]
    blocks = []
    for pair in itertools.zip_longest(*(trace.arguments if trace else () for trace in traces)):
        name = next(call.name for call in pair if call)
        heads = ["JSON" if call else absent[side] for side, call in enumerate(pair)]
        blocks.append(
            _call_rows(f"{name.removeprefix('ansible.legacy.')} arguments", pair, heads, absent)
        )
    for pair in itertools.zip_longest(*(trace.calls if trace else () for trace in traces)):
        first = next(call for call in pair if call)
        heads = [
            absent[side] if not call else call.error or f"pickle, {_size(call.size or 0)}"
            for side, call in enumerate(pair)
        ]
        blocks.append(
            _call_rows(
                first.name + (f" x{first.count}" if first.count > 1 else ""), pair, heads, absent
            )
        )
    for block in sorted(blocks, key=lambda block: ORDER[block[0].mark]):
        yield from block
