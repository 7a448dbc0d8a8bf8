#!/usr/bin/env python3
"""Times streams: a windowed backlog, the latency from Kafka to Kafka, and memory over many epochs.

Arguments choose among `backlog`, `latency` and `memory`. BENCH_SCALE shrinks the work, and BENCH_KAFKA
names a broker to use in place of librdkafka's mock cluster.
"""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from harness import (
    BINARY,
    Node,
    Report,
    data_folder,
    node,
    require_same,
    run_process,
    run_punchline,
    write_punchline,
)

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
FILES, ROWS_A_FILE = max(2, int(100 * SCALE)), 50_000
MESSAGES_A_SECOND, SECONDS, PARTITIONS = 20_000, max(3, int(20 * SCALE)), 4
EPOCHS = max(100, int(10_000 * SCALE))

START = 1_717_236_000
SCHEMA = "ts TIMESTAMP, host STRING, status INT, bytes BIGINT, path STRING, agent STRING"
WATERMARK = {"column": "ts", "delay": "1 minute"}
COUNT = (
    "SELECT unix_seconds(window.end) AS end, host, count(*) AS n "
    "FROM t_data GROUP BY window(ts, '1 minute'), host"
)

# Two shuffle partitions, as a user who has tuned a small job would set, in place of 200.
DRIVER = """
import sys
from pyspark.sql import SparkSession
spark = (SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false")
         .config("spark.sql.shuffle.partitions", "2").getOrCreate())
source, schema, statement, out, checkpoint = sys.argv[1:]
spark.readStream.schema(schema).json(source).withWatermark("ts", "1 minute").createOrReplaceTempView("t_data")
writer = spark.sql(statement).writeStream.format("json").option("checkpointLocation", checkpoint)
writer.trigger(availableNow=True).start(out).awaitTermination()
"""


def record(number: int, second: int) -> str:
    stamp = datetime.fromtimestamp(START + second, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    return (
        f'{{"ts":"{stamp}.{number % 1000:03}Z","host":"web-{number * 7 % 50}","status":{200 + number % 3},'
        f'"bytes":{number * 31 % 9000},"path":"/shop/item/{number % 977}","agent":"curl/8.5.0"}}\n'
    )


def generated(name: str, files: int, rows: int, rows_a_second: float) -> Path:
    folder = data_folder(f"streams/{name}-{files}")
    for file in range(len(list(folder.glob("*.json"))), files):
        numbers = range(file * rows, (file + 1) * rows)
        (folder / f"{file:06}.json").write_text("".join(record(n, int(n / rows_a_second)) for n in numbers))
    return folder


def fresh(name: str) -> Path:
    folder = data_folder("streams") / name
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def counts(folder: Path) -> list[tuple[int, str, int]]:
    rows = [json.loads(line) for part in folder.glob("part-*") for line in part.read_text().splitlines()]
    return sorted((row["end"], row["host"], row["n"]) for row in rows)


def counting(source: Node, out: Path) -> Path:
    sink = node("file_output", "out", ["q"], path=str(out), format="json")
    return write_punchline(out.with_name("job.json"), source, node("sql", "q", ["t"], statement=COUNT), sink)


def backlog(report: Report) -> None:
    folder, out, state = generated("backlog", FILES, ROWS_A_FILE, 500), fresh("out"), fresh("state")

    def clear() -> object:
        return fresh("out"), fresh("state")

    settings = {"path": str(folder), "format": "json", "schema": SCHEMA}
    batch = run_punchline(counting(node("file_input", "t", [], **settings), out), before=clear)
    every_window = counts(out)
    job = counting(node("file_stream_input", "t", [], watermark=WATERMARK, **settings), out)
    ours = run_punchline(job, "--checkpoint", str(state), "--until-idle", before=clear)
    closed, work = counts(out), f"Windowed count of {FILES * ROWS_A_FILE:,} JSON records"
    require_same(work, closed, [row for row in every_window if row[0] <= closed[-1][0]])
    report.add(work, ours, "our batch run", batch.seconds, 0.5)

    clear()
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    spark = run_process([sys.executable, "-c", DRIVER, folder, SCHEMA, COUNT, out, state])
    require_same(work, closed, counts(out))
    report.add(work, ours, "Structured Streaming", spark.seconds, 10)


@contextmanager
def running(job: Path) -> Iterator[tuple[int, str]]:
    """The process id of a stream that has started, and the address of its metrics."""
    command = [str(BINARY), "run", str(job), "--checkpoint", str(fresh("state")), "--metrics", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            metrics, started = process.stderr.readline(), process.stderr.readline()
            if "started" not in started:
                sys.exit(metrics + started)
            yield process.pid, metrics.split()[-1]
        finally:
            process.terminate()


def send(servers: str, topic: str) -> None:
    producer = Producer({"bootstrap.servers": servers, "linger.ms": 2, "socket.nagle.disable": True})
    producer.list_topics(topic)
    started, sent = time.monotonic(), 0
    while sent < MESSAGES_A_SECOND * SECONDS:
        due = min(int((time.monotonic() - started) * MESSAGES_A_SECOND), MESSAGES_A_SECOND * SECONDS)
        for number in range(sent, due):
            # The time at which it was due, so that a sender that falls behind hides nothing.
            value = f'{{"due":{started + number / MESSAGES_A_SECOND},"host":"web-{number % 50}"}}'
            producer.produce(topic, value, partition=number % PARTITIONS)
        sent = due
        producer.poll(0.001)
    producer.flush()


def serve(pipe: Connection) -> None:
    """The mock cluster lives as long as the client that made it."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    pipe.send(",".join(f"{broker.host}:{broker.port}" for broker in owner.list_topics().brokers.values()))
    pipe.poll(None)


def latency(report: Report) -> None:
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    processes.Process(target=serve, args=(theirs,), daemon=True).start()
    servers = os.environ.get("BENCH_KAFKA") or ours.recv()
    source, sink = (f"bench-{uuid.uuid4().hex}" for _ in range(2))
    maker = Producer({"bootstrap.servers": servers})
    maker.list_topics(source)
    partitions = maker.list_topics(sink).topics[sink].partitions
    consumer = Consumer({"bootstrap.servers": servers, "group.id": sink, "fetch.wait.max.ms": 2})
    consumer.assign([TopicPartition(sink, partition, 0) for partition in partitions])
    job = write_punchline(
        data_folder("streams") / "job.json",
        node("kafka_stream_input", "t", topic=source, brokers=servers, schema="due DOUBLE, host STRING"),
        node("sql", "q", ["t"], statement="SELECT due, upper(host) AS host FROM t_data WHERE due > 0"),
        node("kafka_stream_output", "out", ["q"], topic=sink, brokers=servers),
    )
    delays: list[float] = []
    with running(job):
        # A producer of librdkafka takes half a second to get its id.
        time.sleep(0.5)
        processes.Process(target=send, args=(servers, source)).start()
        deadline = time.monotonic() + SECONDS + 30
        while len(delays) < MESSAGES_A_SECOND * SECONDS and time.monotonic() < deadline:
            messages = consumer.consume(1000, 0.002)
            now = time.monotonic()
            delays += [now - json.loads(message.value() or "")["due"] for message in messages]
    consumer.close()
    require_same("Kafka to Kafka", len(delays), MESSAGES_A_SECOND * SECONDS)
    median, slow = (1000 * sorted(delays)[int(len(delays) * share)] for share in (0.5, 0.99))
    figures = f"median {median:.0f} ms, 99% within {slow:.0f} ms"
    goal = report.judge("100 ms", slow < 100)
    print(f"| Kafka to Kafka at {MESSAGES_A_SECOND:,} messages a second | {figures} | | | | {goal} |")


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def memory(report: Report) -> None:
    settings = {"schema": SCHEMA, "watermark": WATERMARK, "options": {"maxFilesPerTrigger": 1}}
    source = node("file_stream_input", "t", [], path=str(generated("epochs", EPOCHS, 20, 2)), **settings)
    sizes: dict[int, float] = {}
    with running(counting(source, fresh("out"))) as (pid, metrics):
        local = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while EPOCHS not in sizes:
            time.sleep(0.05)
            page = local.open(metrics).read().decode()
            sizes[int(page.split("\npunchline_epochs_total ")[1].split()[0])] = resident_megabytes(pid)
    early = max(size for epoch, size in sizes.items() if epoch <= max(EPOCHS // 5, min(sizes)))
    late = max(size for epoch, size in sizes.items() if epoch > EPOCHS * 4 // 5)
    figures = f"{early:.0f} MB in the first fifth, {late:.0f} MB in the last"
    goal = report.judge("10% more", late < early * 1.1)
    print(f"| A windowed count over {EPOCHS:,} epochs | | {figures} | | | {goal} |")


def main() -> None:
    report = Report()
    for part in (backlog, latency, memory):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(report)
    report.finish()


if __name__ == "__main__":
    main()
