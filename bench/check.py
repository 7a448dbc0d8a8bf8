#!/usr/bin/env python3
"""Times `check` on a large punchline, beside Spark doing nothing but start."""

import json
import os
import sys
from pathlib import Path

from harness import (
    BINARY,
    REPEATS,
    Node,
    Report,
    Run,
    data_folder,
    node,
    require_same,
    run_process,
    write_punchline,
)

NODES = int(os.environ.get("BENCH_NODES", "200"))
TARGET = 20

START_SPARK = """
from pyspark.sql import SparkSession
SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
"""
STATEMENTS = [
    "SELECT id, upper(name) AS name, size + 1 AS size FROM {0} WHERE size > 0",
    "SELECT max(id) AS id, name, sum(size) AS size FROM {0} GROUP BY name HAVING count(*) > 0",
    "SELECT a.id, coalesce(b.name, a.name) AS name, a.size FROM {0} a LEFT JOIN {1} b ON a.id = b.id",
    "SELECT id, name, rank() OVER (PARTITION BY name ORDER BY size DESC) AS size FROM {0}",
]


def punchline(folder: Path, column: str) -> list[Node]:
    """Chains of ten nodes: a file, eight statements and an output. Each chain filters on `column` once."""
    rows = folder / "rows.json"
    rows.write_text("".join(json.dumps({"id": n, "name": f"n{n}", "size": n}) + "\n" for n in range(1000)))
    nodes = []
    for chain in range(NODES // 10):
        first = last = f"input{chain}"
        nodes.append(node("file_input", first, path=str(rows)))
        for step in range(8):
            name, statement = f"step{chain}_{step}", STATEMENTS[step % len(STATEMENTS)]
            statement = statement.replace("WHERE size", f"WHERE {column}") if step == 0 else statement
            reads = [last, first] if "{1}" in statement else [last]
            nodes.append(
                node("sql", name, reads, statement=statement.format(f"{last}_data", f"{first}_data"))
            )
            last = name
        nodes.append(node("file_output", f"output{chain}", [last], path=str(folder / f"out{chain}.parquet")))
    return nodes


def check(file: Path, faults: int) -> Run:
    # The harness takes any exit code but 0 for a failure.
    command: list[str | Path] = ["sh", "-c", '"$0" check --format json "$1" || true', BINARY, file]
    fastest = min((run_process(command) for _ in range(REPEATS)), key=lambda run: run.seconds)
    findings = json.loads(fastest.stdout)
    require_same("check", len(findings["faults"]), faults)
    return fastest


def main() -> None:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1")
    folder = data_folder("check")
    sound = check(write_punchline(folder / "sound.json", *punchline(folder, "size")), 0)
    faulty = check(write_punchline(folder / "faulty.json", *punchline(folder, "sze")), NODES // 10)
    spark = min(run_process([sys.executable, "-c", START_SPARK]).seconds for _ in range(min(REPEATS, 3)))
    report = Report()
    report.add(f"Check {NODES} nodes", sound, "PySpark's start-up", spark, TARGET)
    report.add(f"Check {NODES} nodes with {NODES // 10} faults", faulty, "PySpark's start-up", spark, TARGET)
    report.finish()


if __name__ == "__main__":
    main()
