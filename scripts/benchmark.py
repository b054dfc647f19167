"""Time every feature, through the API and the command line, beside its peer. Run it on a quiet machine.

    SARSPARSE_DATA=... python scripts/benchmark.py [TOPIC ...] [--quick]

It needs the `benchmark` extra, and prints a Markdown table.
"""

import argparse
import multiprocessing
from importlib import import_module
from pathlib import Path

TOPICS = sorted(path.stem for path in (Path(__file__).parent / "benchmarks").glob("*.py"))


def line(row: dict) -> str:
    peer = ("", "")
    if "peer_seconds" in row:
        peer = f"{row['peer']}: {row['peer_seconds']:.3g}", f"{row['peer_seconds'] / row['seconds']:.1f}×"
    return f"| {' | '.join([row['path'], format(row['seconds'], '.3g'), *peer, row.get('accuracy', '')])} |"


def show(topic: str, quick: bool) -> None:
    for row in import_module(f"benchmarks.{topic}").run(quick):
        print(line(row), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("topics", nargs="*", default=TOPICS, help=", ".join(TOPICS))
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    args = parser.parse_args()
    print(
        "| Path | Seconds | Peer, seconds | Ratio | Accuracy and memory |\n|---|---|---|---|---|", flush=True
    )
    for topic in args.topics:
        # A process to each, so that none inherits the heap and the caches of another.
        process = multiprocessing.get_context("spawn").Process(target=show, args=(topic, args.quick))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"the topic {topic} failed")
