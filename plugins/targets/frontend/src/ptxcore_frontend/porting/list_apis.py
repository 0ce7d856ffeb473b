"""`ptxcore list-apis`: each target's mappings, and what it does not support."""

from __future__ import annotations

import dataclasses
import json
from argparse import Namespace

from ptxcore import print_table
from ptxcore_frontend.porting.targets import chosen_targets


def run(arguments: Namespace) -> int:
    tables = {
        target.name: sorted(target.mappings(), key=lambda mapping: mapping.cuda)
        for target in chosen_targets(arguments.target)
    }
    if arguments.json:
        listed = [
            {"name": name, "mappings": [dataclasses.asdict(mapping) for mapping in table]}
            for name, table in tables.items()
        ]
        print(json.dumps({"schema": 1, "targets": listed}, indent=2))
        return 0
    for name, table in tables.items():
        rows = [(m.cuda, "unsupported" if m.ported is None else m.ported, m.help) for m in table]
        print_table(("CUDA", name, "Note"), rows)
        unsupported = sum(mapping.ported is None for mapping in table)
        print(f"{name}: {len(table) - unsupported} mapped, {unsupported} unsupported")
    return 0
