"""The SQL that the manual gives, run as it stands there."""

import re
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.answers import ask, sync
from support.clickhouse import ClickHouse
from support.stored import TAG, store_board

from ampdiff.fleet import schema
from ampdiff.fleet.history import earlier_sessions

MANUAL = (Path(__file__).parents[2] / "examples/clickhouse/README.md").read_text(encoding="utf-8")
TABLES, (BY_THE_HOUR,), CLUSTER = (
    block.split(";")[:-1] for block in re.findall(r"```sql(.*?)```", MANUAL, re.DOTALL)
)


def test_the_manual_gives_the_real_schema():
    assert ["".join(table.split()) for table in TABLES] == ["".join(table.split()) for table in schema.TABLES]


@pytest.fixture
def shards(program, tmp_path):
    """Two servers. Replication needs a ZooKeeper, so their tables do without."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        nodes = [ClickHouse(program, tmp_path / name) for name in "ab"]
        ports = [one.getsockname()[1], other.getsockname()[1]]
    farm = "".join(
        f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>" for port in ports
    )
    with ExitStack() as stack:
        for node, name, port in zip(nodes, "ab", ports, strict=True):
            (tmp_path / name).mkdir()
            node.extra = f"<tcp_port>{port}</tcp_port><remote_servers><farm>{farm}</farm></remote_servers>"
            stack.enter_context(node).run("CREATE DATABASE ampdiff_template")
            for table in TABLES:
                node.run(table, "ampdiff_template")
            for statement in CLUSTER:
                node.run(re.sub(r"Replicated(\w+)\('.*?'\{replica\}'(, )?", r"\1(", statement))
        yield nodes


def test_sync_questions_and_history_work_across_shards(shards, bench):
    project = bench.configure(f'[fleet]\nurl = "{shards[0].url}"\nboard = "SN-0042"\n').project
    known = {"commit": "ab" * 20}
    sessions = [store_board(project, None, TAG, 3, rate_hz=1000, provenance=known) for _ in range(2)]
    assert sync(project).data["seconds"] == 6
    # Keys are random, so go on until each shard has some.
    while not all(node.rows("SELECT stream FROM sessions", "ampdiff_shard") for node in shards):
        sessions.append(store_board(project, None, TAG, 3, rate_hz=1000, provenance=known))
        assert sync(project).data["seconds"] == 3

    project = bench.configure(f'[fleet]\nurl = "{shards[1].url}"\nboard = "SN-0042"\n').project
    assert sync(project).data["sessions"] == 0
    mean_a = pytest.approx(TAG.mean_current_a, rel=0.05)
    for answer in (ask(project), ask(project, "commit", commit="abab")):
        (board,) = answer.data["boards"]
        assert (board["sessions"], board["mean_current_a"]) == (len(sessions), mean_a)
    assert earlier_sessions(project, sessions[-1]).baseline.id == sessions[0].id
    assert shards[1].rows(BY_THE_HOUR, "ampdiff")
