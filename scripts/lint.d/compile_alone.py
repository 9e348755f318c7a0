"""Checks that each source of a compilation database compiles alone, which a unity build does not show.

Nearly all of the time would go into headers, so sources share precompiled ones. A source gets only a header that it
includes anyway, so a missing include is still an error.

Usage: compile_alone.py COMPILE_COMMANDS_JSON
"""
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

Command = tuple[str, ...]
INCLUDE = re.compile(r'^#include ["<](.+?)[">]', re.MULTILINE)
FEWEST_SHARERS = 3  # For fewer sources, precompiling takes longer than it saves.


class Batch(NamedTuple):
    command: Command
    shared_header: Path | None
    sources: list[Path]


@cache
def headers_of(file: Path, command: Command) -> frozenset[Path]:
    """The project's headers that the file includes, directly or not."""
    folders = [flag.removeprefix("-I") for flag in command if flag.startswith("-I")]
    candidates = (Path(folder, name) for name in INCLUDE.findall(file.read_text("utf-8")) for folder in folders)
    direct = frozenset(path for path in candidates if path.suffix == ".hpp" and path.is_file())
    return direct.union(*(headers_of(header, command) for header in direct))


def batches(command: Command, sources: list[Path]) -> Iterator[Batch]:
    """Repeatedly takes the header that saves the most reading, with the sources that include it."""
    while True:
        users = Counter(header for source in sources for header in sorted(headers_of(source, command)))
        shared = [header for header in users if users[header] >= FEWEST_SHARERS]
        if not shared:
            break
        best = max(shared, key=lambda header: users[header] * (1 + len(headers_of(header, command))))
        yield Batch(command, best, [source for source in sources if best in headers_of(source, command)])
        sources = [source for source in sources if best not in headers_of(source, command)]
    yield from (Batch(command, None, [source]) for source in sources)


def compiles(batch: Batch) -> bool:
    command = [*batch.command, "-w"]
    with tempfile.TemporaryDirectory() as folder:
        if batch.shared_header:
            wrapper, precompiled = Path(folder, "shared.hpp"), f"{folder}/shared.pch"
            wrapper.write_text(f'#include "{batch.shared_header}"\n', "utf-8")
            if subprocess.call([*command, "-fpch-instantiate-templates", wrapper, "-o", precompiled]) != 0:
                return False
            command += ["-include-pch", precompiled]
        return subprocess.call([*command, "-fsyntax-only", *batch.sources]) == 0


def main() -> int:
    sources: dict[Command, list[Path]] = defaultdict(list)
    for entry in json.loads(Path(sys.argv[1]).read_text("utf-8")):
        if entry["file"].endswith(".cpp"):
            words = shlex.split(entry["command"])
            sources[tuple(words[:words.index("-o")])].append(Path(entry["file"]))
    work = [batch for command in sources for batch in batches(command, sources[command])]
    work.sort(key=lambda batch: len(batch.sources), reverse=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(compiles, work))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
