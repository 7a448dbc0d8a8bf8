#!/usr/bin/env python3
"""Times plugin functions on 20 million rows of Parquet: beside the same function built in, and in PySpark.

`bench/plugin` has the plugin, which `cargo build --release` builds. Each result is folded into
one value, on which all must agree. Spark's time is that of the query alone, in a session that has already
run it. BENCH_ROWS shrinks the input.
"""

import math
import os
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from harness import (
    BINARY,
    REPEATS,
    Report,
    Run,
    data_folder,
    node,
    require_same,
    run_process,
    time_peer,
    write_punchline,
)
from pyspark.sql import SparkSession
from pyspark.sql.functions import udf

ROWS = int(os.environ.get("BENCH_ROWS", 20_000_000))
PLUGIN = BINARY.with_name("libpunchline_bench_plugin.so")
MOST_SLOWER = 1.1
LEAST_FASTER_THAN_SPARK = 10

DATA = f"""
WITH seeds AS (SELECT (hash(range) >> 1)::BIGINT AS a, (hash(range, 1) >> 1)::BIGINT AS b FROM range({ROWS}))
SELECT a, a % 1000 AS shop, (b % 100000000) / 997 AS price,
    CASE WHEN b % 20 > 0 THEN repeat(' ', a % 3) || 'user' || a % 1000000 || repeat(' ', b % 3) END AS name,
    '[' || a % 100 || ', ' || b % 1000 || '.5, ' || a % 7 || ']' AS vector
FROM seeds
"""


@dataclass(frozen=True)
class Work:
    name: str
    # It reads `t_data`, and calls `f`.
    statement: str
    class_name: str
    # What stands for `f(...)` with no plugin.
    built_in: str
    # The same function in Python, and its type.
    python: tuple[Callable[[Any], Any], str] | None = None
    # If not, it shows the price of a convenience, and has no target.
    is_same_algorithm: bool = True


WORKS = [
    Work("sqrt", "SELECT max(f(price)) FROM t_data", "sqrt", "sqrt(price)", (math.sqrt, "double")),
    Work("sqrt, on whole arrays", "SELECT max(f(price)) FROM t_data", "sqrt_of_arrays", "sqrt(price)"),
    Work("trim", "SELECT max(f(name)) FROM t_data", "trim", "trim(name)"),
    Work(
        "crc32",
        "SELECT sum(f(name)) FROM t_data",
        "crc32",
        "crc32(name)",
        (lambda text: zlib.crc32(text.encode()) if isinstance(text, str) else None, "bigint"),
    ),
    Work(
        "Text to an array, on whole arrays",
        "SELECT max(f(vector)[1]) FROM t_data",
        "numbers_of_arrays",
        "punch_str_to_array_double(vector)",
    ),
    Work(
        "The same, with a Vec for each row",
        "SELECT max(f(vector)[1]) FROM t_data",
        "numbers",
        "punch_str_to_array_double(vector)",
        is_same_algorithm=False,
    ),
    Work(
        "Text to rows, on whole arrays",
        "SELECT sum(col) FROM t_data LATERAL VIEW f(vector) v",
        "rows_of_arrays",
        "explode(punch_str_to_array_double(vector))",
    ),
    Work(
        "bit_xor, in 1,000 groups",
        "SELECT max(bits) FROM (SELECT f(a) AS bits FROM t_data GROUP BY shop)",
        "bit_xor",
        "bit_xor(a)",
    ),
]


def answer(run: Run) -> str:
    return [line for line in run.stdout.splitlines() if line.startswith("|")][-1].strip("| ")


def measure(work: Work, data: Path) -> tuple[Run, Run]:
    """With the plugin and without. The two take turns, so that a busy moment slows both."""

    def job(name: str, **settings: Any) -> Path:
        return write_punchline(
            data.with_name(name),
            node("file_input", "t", format="parquet", path=str(data)),
            node("sql", "q", ["t"], **settings),
            node("show", "show", ["q"], truncate=False),
        )

    call = work.statement[work.statement.index("f(") :].split(")")[0] + ")"
    function = {"function_name": "f", "class_name": f"bench.{work.class_name}"}
    plugin = job("plugin.json", statement=work.statement, register_udf=[function])
    built_in = job("built_in.json", statement=work.statement.replace(call, work.built_in))
    pairs = [
        (run_process([BINARY, "run", plugin, "--plugin", PLUGIN]), run_process([BINARY, "run", built_in]))
        for _ in range(REPEATS)
    ]
    ours, theirs = (min(runs, key=lambda run: run.seconds) for runs in zip(*pairs, strict=True))
    require_same(work.name, answer(ours), answer(theirs))
    return ours, theirs


def time_spark(spark: SparkSession, work: Work, data: Path) -> tuple[float, float]:
    """The seconds and the answer. A first run, on a few rows, starts the workers."""
    assert work.python
    spark.udf.register("f", udf(*work.python, useArrow=True))
    rows = spark.read.parquet(str(data))
    rows.limit(100_000).createOrReplaceTempView("t_data")
    spark.sql(work.statement).collect()
    rows.createOrReplaceTempView("t_data")
    return time_peer(lambda: spark.sql(work.statement).collect()[0][0], repeats=1)


def main() -> None:
    data = data_folder("plugins") / f"{ROWS}.parquet"
    if not data.exists():
        duckdb.sql(f"COPY ({DATA}) TO '{data}'")
    report, runs = Report(), {}
    for work in WORKS:
        runs[work], built_in = measure(work, data)
        target = 1 / MOST_SLOWER if work.is_same_algorithm else None
        report.add(work.name, runs[work], "built in", built_in.seconds, target)

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    for work in (work for work in WORKS if work.python):
        seconds, theirs = time_spark(spark, work, data)
        require_same(work.name, float(answer(runs[work])), float(theirs))
        report.add(work.name, runs[work], "PySpark Arrow UDF", seconds, LEAST_FASTER_THAN_SPARK)
    spark.stop()
    report.finish()


if __name__ == "__main__":
    main()
