"""The brokers, as processes, and the drivers that put a load on them."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PEERS = Path(__file__).resolve().parent
BIN = PEERS.parents[1] / "build" / "bin"

Result = dict[str, Any]


class Group:
    """A process and its children. It is frozen between its runs, so that its upkeep falls into its own time."""

    def __init__(self, command: list[Any], log: Path, piped: bool = False) -> None:
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [str(word) for word in command], text=True, stderr=file, start_new_session=True,
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL, stdout=subprocess.PIPE if piped else file)

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    @contextmanager
    def awake(self) -> Iterator[None]:
        self.signal(signal.SIGCONT)
        try:
            yield
        finally:
            self.signal(signal.SIGSTOP)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait()

    def failure(self) -> RuntimeError:
        return RuntimeError(f"{self.process.args!r} has failed:\n{self.log.read_text()[-3000:]}")

    def usage(self) -> tuple[float, float]:
        """Processor seconds so far, and resident megabytes now, without mapped files."""
        ticks = pages = 0
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                fields = stat.read_text().rpartition(")")[2].split()
                if int(fields[2]) == self.process.pid:
                    ticks += int(fields[11]) + int(fields[12])
                    _, resident, mapped = map(int, stat.with_name("statm").read_text().split()[:3])
                    pages += resident - mapped
        return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGESIZE") / 1e6


@dataclass
class Server:
    """`command` may name its directory as {dir}."""

    command: list[Any]
    port: int
    directory: Path
    group: Group | None = None
    start_seconds: float = 0

    def started(self) -> Group:
        if self.group is None:
            self.directory.mkdir(parents=True)
            start = time.monotonic()
            self.group = Group([str(word).replace("{dir}", str(self.directory)) for word in self.command],
                               self.directory / "output")
            while not self._answers():
                if self.group.process.poll() is not None or time.monotonic() > start + 120:
                    raise self.group.failure()
                time.sleep(0.002)
            self.start_seconds = time.monotonic() - start
        return self.group

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def run_json(command: list[Any]) -> Result:
    done = subprocess.run([str(word) for word in command], text=True, capture_output=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command} has failed: {done.stderr}")
    result: Result = json.loads(done.stdout)
    return result


@dataclass
class Contender:
    """A broker with a driver. Without a server, the driver brings its own."""

    name: str
    server: Server | None

    def drive(self, rate: int, seconds: int) -> Result:
        raise NotImplementedError

    def close(self) -> None:
        if self.server and self.server.group:
            self.server.group.kill()

    def run(self, rate: int, seconds: int) -> Result:
        os.sync()  # What a broker has left unsynced must not slow the next.
        if self.server is None:
            return self.drive(rate, seconds)
        group = self.server.started()
        with group.awake():
            before, _ = group.usage()
            result = self.drive(rate, seconds)
            after, megabytes = group.usage()
        return result | {"cpu_us": (after - before) * 1e6 / result["delivered"], "resident_mb": megabytes}


@dataclass
class BareLoop(Contender):
    directory: Path
    in_flight: int

    def drive(self, rate: int, seconds: int) -> Result:
        return run_json([BIN / "halfmq-bare-loop", self.directory, self.in_flight, 1024, seconds])


@dataclass
class Bench(Contender):
    arguments: list[Any]

    def drive(self, rate: int, seconds: int) -> Result:
        pace = ["--rate", rate] if rate else []
        return run_json([BIN / "halfmq-bench", *self.arguments, *pace, "--duration", f"{seconds}s", "--json"])


@dataclass
class Java(Contender):
    peer: str
    port: int
    threads: int
    messages: int = 1
    client: Group | None = field(default=None, init=False)

    def drive(self, rate: int, seconds: int) -> Result:
        assert self.server
        if self.client is None:
            home = self.server.directory
            self.client = Group([PEERS / "clients", home, self.peer, self.port], home / f"client{self.messages}", True)
        process = self.client.process
        assert process.stdin and process.stdout
        with self.client.awake():
            print(self.threads, self.messages, rate, seconds, file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith("{"):
                    result: Result = json.loads(line)
                    return result
        raise self.client.failure()

    def close(self) -> None:
        super().close()
        if self.client:
            self.client.kill()
