"""Security work: nginx lines through `grok` to Parquet, and addresses joined to networks.

BENCH_LINES, BENCH_ADDRESSES and BENCH_NETWORKS set the sizes. Vector is no peer: neither PyPI, conda-forge
nor Debian has it.
"""

import os
import random
from pathlib import Path

import duckdb
from harness import Report, Run, data_folder, node, require_same, run_punchline, time_peer, write_punchline

LINES = int(os.environ.get("BENCH_LINES", "2000000"))
ADDRESSES = int(os.environ.get("BENCH_ADDRESSES", "10000000"))
NETWORKS = int(os.environ.get("BENCH_NETWORKS", "100000"))
FOLDER = data_folder("security")

AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0",
    "Mozilla/5.0 (X11; Linux x86_64; rv:109.0) Gecko/20100101 Firefox/{}.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E{}",
    "curl/8.{}.0",
]
WORDS = ["api", "users", "orders", "static", "search", "cart", "images", "login", "v2", "items"]

# DuckDB is given the plainest expression that splits such lines. It checks far less than the pattern does.
EXPRESSION = r'^(\S+) (\S+) (\S+) \[([^\]]+)\] "(\S+) (\S+) HTTP/([^"]+)" (\d+) (\d+) ("[^"]*") ("[^"]*")'
FIELDS = "clientip, ident, auth, timestamp, verb, request, httpversion, response, bytes, referrer, agent"


def nginx_line(rng: random.Random, number: int) -> str:
    """In the `combined` format. One in a hundred is cut short."""
    host = rng.randrange(200_000) * 2654435761 % (1 << 32)
    client = ".".join(map(str, host.to_bytes(4, "big"))) if host % 20 else f"2001:db8::{host % 65536:x}"
    day, second = divmod(number // 50, 86400)
    time = f"{day % 30 + 1:02}/Jun/2024:{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02} +0000"
    path = "/".join(rng.choices(WORDS, k=rng.randint(1, 3)))
    query = f"?id={rng.randrange(100_000)}" if rng.random() < 0.4 else ""
    request = f"{rng.choice(['GET', 'GET', 'GET', 'POST'])} /{path}{query} HTTP/{rng.choice(['1.1', '2.0'])}"
    answer = f"{rng.choice([200, 200, 200, 200, 301, 404, 500])} {rng.randrange(10 ** rng.randint(2, 6))}"
    referrer = f"https://example.com/{rng.choice(WORDS)}" if rng.random() < 0.6 else "-"
    agent = rng.choice(AGENTS).format(rng.randrange(100, 130))
    user = rng.choice(["-"] * 9 + ["alice"])
    line = f'{client} - {user} [{time}] "{request}" {answer} "{referrer}" "{agent}"'
    return line[: rng.randrange(10, 60)] if rng.random() < 0.01 else line


def nginx_file() -> Path:
    path = FOLDER / f"nginx-{LINES}.log"
    if not path.exists():
        rng, unfinished = random.Random(1), path.with_suffix(".tmp")
        with unfinished.open("w") as file:
            file.writelines(nginx_line(rng, number) + "\n" for number in range(LINES))
        unfinished.rename(path)
    return path


def parse(report: Report) -> None:
    """Lines that do not match stay as blank rows: a filter would make DuckDB match each line twice."""
    lines, ours, theirs = nginx_file(), FOLDER / "ours", FOLDER / "theirs.parquet"
    parsed = "SELECT grok(value, '%{COMBINEDAPACHELOG}') AS parsed FROM lines_data"
    job = write_punchline(
        FOLDER / "grok.json",
        node("file_input", "lines", format="text", path=str(lines)),
        node("sql", "parse", ["lines"], statement=f"SELECT {FIELDS} FROM (SELECT parsed.* FROM ({parsed}))"),
        node("file_output", "out", ["parse"], format="parquet", path=str(ours), save_mode="overwrite"),
    )
    run = run_punchline(job)
    source = f"read_csv('{lines}', columns={{line: 'VARCHAR'}}, delim='\t', quote='', auto_detect=false)"
    extracted = f"SELECT regexp_extract(line, '{EXPRESSION}', {FIELDS.split(', ')}) AS parsed FROM {source}"
    seconds, _ = time_peer(lambda: duckdb.execute(f"COPY (SELECT parsed.* FROM ({extracted})) TO '{theirs}'"))
    answers = [
        duckdb.execute(f"SELECT count(*), sum(hash({FIELDS})) FROM '{files}' WHERE clientip <> ''").fetchall()
        for files in (ours / "*.parquet", theirs)
    ]
    require_same("grok", *answers)
    report.add(f"{LINES:,} nginx lines to Parquet", run, "DuckDB", seconds, target=2)


def dotted(number: str) -> str:
    return "concat_ws('.', " + ", ".join(f"({number}) >> {shift} & 255" for shift in (24, 16, 8, 0)) + ")"


def hexadecimal(number: str) -> str:
    """In one of four distant ranges, as allocations cluster. A /18 of IPv4 becomes a /50."""
    top = f"[8193, 9216, 9728, 10752][1 + (({number}) >> 14 & 3)]"
    return f"printf('%x:db8:%x:%x::%x', {top}, ({number}) >> 16, ({number}) & 65535, ({number}) % 9973)"


# How each writes an address, and how many bits come before those of the number.
FAMILIES = {"IPv4": (dotted, 0), "IPv6": (hexadecimal, 32)}


def join_files(family: str) -> tuple[Path, Path]:
    """Networks from /18 to /28, apart from each other. Half of the addresses are in one.

    An address has the text of its network beside it, so that an equality gives the same pairs.
    """
    networks = FOLDER / f"{family}-networks-{NETWORKS}.parquet"
    addresses = FOLDER / f"{family}-addresses-{ADDRESSES}-{NETWORKS}.parquet"
    if not addresses.exists():
        text, leading_bits = FAMILIES[family]
        # An odd factor sends each number to a /18 of its own.
        blocks = f"""SELECT id, (id * 40503 % (1 << 18)) << 14 AS base, 18 + id % 11 AS length,
            {text("base")} || '/' || ({leading_bits} + length) AS cidr"""
        owners = f"SELECT cidr, id % 100 AS owner FROM ({blocks} FROM range({NETWORKS}) t(id))"
        picks = f"""SELECT (hash(i) % {2 * NETWORKS})::BIGINT AS id, (hash(-i) % 16384)::BIGINT AS host
            FROM range({ADDRESSES}) t(i)"""
        address = text("base + host % (1 << (32 - length))")
        clients = f"SELECT {address} AS ip, cidr AS network FROM ({blocks}, host FROM ({picks}))"
        duckdb.execute(f"COPY ({owners}) TO '{networks}'; COPY ({clients}) TO '{addresses}'")
    return networks, addresses


def join(report: Report, family: str) -> None:
    networks, addresses = join_files(family)

    def run(condition: str) -> Run:
        statement = f"SELECT count(*), sum(owner) FROM addresses_data JOIN networks_data ON {condition}"
        job = write_punchline(
            FOLDER / "join.json",
            node("file_input", "addresses", format="parquet", path=str(addresses)),
            node("file_input", "networks", format="parquet", path=str(networks)),
            node("sql", "joined", ["addresses", "networks"], statement=statement),
            node("show", "show", ["joined"]),
        )
        return run_punchline(job)

    prefix, equality = run("cidr_contains(cidr, ip)"), run("cidr = network")
    require_same("join", prefix.stdout, equality.stdout)
    work = f"{ADDRESSES:,} {family} addresses joined to {NETWORKS:,} networks"
    report.add(work, prefix, "Our equality join", equality.seconds, target=1 / 3)


def main() -> None:
    duckdb.execute("SET enable_progress_bar = false")
    report = Report()
    parse(report)
    for family in FAMILIES:
        join(report, family)
    report.finish()


if __name__ == "__main__":
    main()
