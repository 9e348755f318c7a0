"""Runs the contenders in alternation, prints tables, and draws the chart. Start it through bench/compare."""

import argparse
import json
import signal
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from chart import draw
from contenders import BIN, PEERS, BareLoop, Bench, Contender, Java, Result, Server

RATES = [100, 200, 1_000, 2_000, 5_000, 10_000, 20_000, 40_000]
SUSTAINED = 0.7  # Of its closed-loop throughput, a contender is taken to sustain this much.
LONG_SECONDS = 65  # So that RocketMQ's scan for open transactions runs twice.

Results = dict[str, list[Result]]


def rivals(work: Path) -> list[Contender]:
    halfmq = Server([BIN / "halfmq-broker", "--data-dir", "{dir}/data", "--listen", "127.0.0.1:7650",
                     "--rocketmq-listen", "127.0.0.1:7660", "--admin-listen", "off"], 7660, work / "halfmq")
    found: list[Contender] = [
        BareLoop("bare loop", None, work, 256),
        Bench("HalfMQ, SDK", halfmq, ["txn", "--server", "127.0.0.1:7650"]),
        Bench("HalfMQ, light driver", halfmq, ["rocketmq", "--server", "127.0.0.1:7660"]),
        Java("HalfMQ, Java client", halfmq, "rocketmq", 7660, 64),
    ]
    for name, flush, port in (("sync", "SYNC_FLUSH", 9800), ("async", "ASYNC_FLUSH", 9820)):
        server = Server([PEERS / "rocketmq", "{dir}", port, flush], port + 5, work / f"rocketmq-{name}")
        found.append(Bench(f"RocketMQ {name}, light driver", server, ["rocketmq", "--server", f"127.0.0.1:{port + 5}"]))
        found.append(Java(f"RocketMQ {name}, Java client", server, "rocketmq", port, 64))
    for name, port in (("sync", 9000), ("default", 9020)):
        server = Server([PEERS / "kafka", "{dir}", port, name], port, work / f"kafka-{name}")
        found.append(Java(f"Kafka {name}", server, "kafka", port, 32))
        found.append(Java(f"Kafka {name}, 100 a transaction", server, "kafka", port, 8, 100))
    found.append(Java("RabbitMQ", Server([PEERS / "rabbitmq", "{dir}", 5672], 5672, work / "rabbitmq"),
                      "rabbitmq", 5672, 64))
    return found


def variations(work: Path) -> list[Contender]:
    """Each has a new broker for each run."""
    commands = ["txn", "txn --in-flight 1", "txn --rate 20000", "txn --topics 1000", "txn --backlog 500000",
                "txn --open 100000", "txn --messages 100 --in-flight 8", "send", "batch --messages 100 --in-flight 8",
                "txn --body-bytes 128", "txn --body-bytes 16384", "txn --body-bytes 1048576 --in-flight 8"]
    return [BareLoop("bare loop, 1 in flight", None, work, 1),
            *(Bench(command, None, [*command.split(), "--dir", work]) for command in commands)]


def warm_up_seconds(contender: Contender) -> int:
    """On two busy cores, a JVM takes most of a minute to compile its hot code."""
    if contender.name.startswith(("RocketMQ", "Kafka")) and "100" not in contender.name:
        return 60 if contender.name.startswith("Kafka") else 40
    if contender.name.startswith("HalfMQ") and isinstance(contender, Java):
        return 40
    return 10 if isinstance(contender, Java) else 4


def run(contender: Contender, rate: int, seconds: int) -> Result:
    result = contender.run(rate, seconds) | {"rate": rate}
    print(contender.name, json.dumps(result), file=sys.stderr)
    return result


def alternate(contenders: list[Contender], rounds: int, seconds: int) -> Results:
    results: Results = {contender.name: [] for contender in contenders}
    for _ in range(rounds):
        for contender in contenders:
            # Open transactions are first checked after 6 s.
            results[contender.name].append(run(contender, 0, 8 if "--open" in contender.name else seconds))
    return results


def median(runs: list[Result], key: str) -> float:
    return float(statistics.median(one[key] for one in runs))


def print_table(results: Results) -> None:
    print("\n| | Messages a second | Lowest to highest | p99, ms | Broker CPU, µs | Resident MB | Lost, repeated |")
    print("|---|---|---|---|---|---|---|")
    for name, runs in results.items():
        rates = [one["txn_per_s"] for one in runs]
        p99s = sorted(one["latency_us"]["p99"] / 1000 for one in runs if "latency_us" in one)
        p99 = f"{statistics.median(p99s):.1f} ({p99s[0]:.1f} to {p99s[-1]:.1f})" if p99s else ""
        usage = " | "
        if "cpu_us" in runs[0]:
            usage = f"{median(runs, 'cpu_us'):.0f} | {median(runs, 'resident_mb'):,.0f}"
        faults = ", ".join(str(sum(one.get(key, 0) for one in runs)) for key in ("lost", "duplicated"))
        spread = f"{min(rates):,} to {max(rates):,}"
        print(f"| {name} | {median(runs, 'txn_per_s'):,.0f} | {spread} | {p99} | {usage} | {faults} |")


def sweep(contenders: list[Contender], throughput: Results, seconds: int) -> Results:
    """Open-loop latency at the rates that each sustains: all of them for HalfMQ's SDK, and else the highest three."""
    results: Results = {}
    for contender in contenders:
        if contender.server is None or "100" in contender.name or "Java" in contender.name:
            continue
        rates = [rate for rate in RATES if rate <= SUSTAINED * median(throughput[contender.name], "txn_per_s")]
        if "SDK" in contender.name:
            # On new brokers, since the SDK's earlier runs have deleted gigabytes that are still being freed.
            results[contender.name] = [run(Bench(contender.name, None, ["txn"]), rate, seconds) for rate in rates[1:]]
        else:
            results[contender.name] = [run(contender, rate, seconds) for rate in (rates or RATES[:1])[-3:]]
    return results


def measure(work: Path, options: argparse.Namespace, stack: ExitStack) -> dict[str, Any]:
    contenders = [one for one in rivals(work) if options.only in one.name]
    for contender in contenders:
        stack.callback(contender.close)
    extras: dict[str, float] = {}
    for contender in contenders:
        warm_up = run(contender, 0, warm_up_seconds(contender))
        if contender.server:
            extras[f"{contender.server.directory.name} start, s"] = contender.server.start_seconds
        if contender.name == "HalfMQ, SDK":
            log_bytes = sum(file.stat().st_size for file in work.glob("halfmq/data/log/*"))
            extras["log bytes a transaction"] = log_bytes / warm_up["delivered"]
    throughput = alternate(contenders, options.rounds, options.seconds)
    latency = sweep(contenders, throughput, options.seconds)
    long = alternate([one for one in contenders if one.name.startswith("RocketMQ") and "light" in one.name],
                     1, LONG_SECONDS) if options.rounds > 1 else {}
    stack.close()
    others = alternate([one for one in variations(work) if options.only in one.name], options.rounds, 2)
    return {"throughput": throughput, "long": long, "variations": others, "latency": latency, "extras": extras}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare")
    parser.add_argument("--seconds", type=int, default=4, help="of each run")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="the contenders whose names hold this")
    parser.add_argument("--out", type=Path, default=Path("build/compare"), help="for results.json and latency.svg")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the peers and their data go too.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="halfmq-compare-") as work, ExitStack() as stack:
        results = measure(Path(work), options, stack)

    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.json").write_text(json.dumps(results, indent=1))
    for part in ("throughput", "long", "variations"):
        print_table(results[part])
    for name, runs in results["latency"].items():
        points = (f"{one['latency_us']['p99'] / 1000:.1f} at {one['rate']:,}" for one in runs)
        print(name, "p99 in ms:", ", ".join(points))
    print(json.dumps(results["extras"]))
    draw(results["latency"], options.out / "latency.svg")


if __name__ == "__main__":
    main()
