"""`gatekeeper publish` on real Kafka."""

import gzip
import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.support.commands import command, environment, run
from tests.support.contracts import order, write_contract
from tests.support.processes import free_port, wait_until

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}, "total": {"type": "integer"}}}
RULES = [
    {"name": "positive", "check": "total > 0"},
    {"name": "sane", "check": "total < 9999", "on_failure": "reject"},
    {"name": "once", "unique": "order_id"},
]
MIXED = 'Order ID,Total\na,5\nb,0\nc,9999\na,6\nd\ne,"1,200"\nf,7\n'
MIXED_COUNT = {"read": 7, "published": 2, "dead_lettered": 3, "refused": 2, "unknown": 0, "complete": True}


class Backfill:
    def __init__(self, kafka, folder):
        self.kafka, self.file = kafka, folder / "events"
        self.topic = kafka.create_topic()
        write_contract(folder, self.topic, schema=SCHEMA, quality=RULES, key="order_id", framing="none")
        self.flags = ["--contracts", folder, "--bootstrap-servers", kafka.bootstrap_servers]

    def run(self, content, *flags):
        self.file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("gatekeeper", "publish", self.topic, self.file, *self.flags, *flags)

    def start(self, file, *flags, **streams):
        arguments = command("gatekeeper", "publish", self.topic, file, *self.flags, *flags)
        return subprocess.Popen(arguments, env=environment(), stdout=subprocess.PIPE, text=True, **streams)

    def published(self):
        return [json.loads(message.value()) for message in self.kafka.read(self.topic)]


@pytest.fixture
def backfill(kafka, tmp_path):
    return Backfill(kafka, tmp_path)


def orders(count):
    return [order(order_id=f"o{number}") for number in range(count)]


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def test_the_count_agrees_with_both_topics_and_with_the_dry_run(backfill, kafka):
    dry = backfill.run(MIXED, "--format", "json", "--dry-run")
    assert (json.loads(dry.stdout), dry.returncode) == (MIXED_COUNT | {"dry_run": True}, 1)
    assert f"{backfill.topic}.dlq" not in kafka.admin.list_topics(timeout=60).topics

    done = backfill.run(MIXED, "--format", "json")
    assert (json.loads(done.stdout), done.returncode) == (MIXED_COUNT | {"dry_run": False}, 1)
    assert backfill.published() == [order(), order(order_id="f", total=7)]
    letters = [json.loads(message.value()) for message in kafka.read(f"{backfill.topic}.dlq")]
    assert sorted(letter["event"]["order_id"] for letter in letters) == ["a", "b", "e"]
    assert set(done.stderr.splitlines()) >= set(dry.stderr.splitlines())
    assert "events:6: refused: $: expected 2 cells" in done.stderr
    assert "events:7: dead-lettered: $.total: the value is ambiguous" in done.stderr


def test_a_file_waits_for_room_and_keeps_its_order(backfill):
    done = backfill.run(
        gzip.compress(json.dumps(orders(3000)).encode()), "--max-in-flight-bytes", "2048", "--skip", "2"
    )
    assert done.stdout == "2,998 read = 2,998 published + 0 dead-lettered + 0 refused + 0 unknown\n"
    assert (done.returncode, backfill.published()) == (0, orders(3000)[2:])


def test_nothing_is_published_from_a_gzip_file_that_is_cut_off(backfill):
    done = backfill.run(gzip.compress(lines(orders(5000)).encode())[:-20])
    assert (done.returncode, "cut off" in done.stderr, backfill.published()) == (2, True, [])


def test_a_file_that_proves_incomplete_still_reconciles(backfill):
    done = backfill.run(json.dumps(orders(3), indent=1)[:-10], "--format", "json")
    count = json.loads(done.stdout)
    assert (count["read"], count["published"], count["complete"], done.returncode) == (2, 2, False, 2)
    assert "never closed" in done.stderr


def test_ctrl_c_on_a_silent_pipe_reconciles_and_says_how_to_go_on(backfill):
    with backfill.start("-", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(lines(orders(80)))
        process.stdin.flush()
        wait_until(lambda: len(backfill.published()) == 80, "the events to arrive")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stdout.read().startswith("80 read = 80 published + ")
        assert process.stderr.read().endswith("interrupted; --skip 80 goes on from here\n")


def test_a_terminal_gets_a_progress_bar(backfill):
    backfill.file.write_text(lines(orders(3000)))
    screen, terminal = pty.openpty()
    shown = b""
    with backfill.start(backfill.file, "--dry-run", stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # how a terminal ends
            while piece := os.read(screen, 4096):
                shown += piece
        assert "(dry run: nothing was written)" in process.stdout.read()
    os.close(screen)
    assert b"awaiting Kafka" in shown


def test_a_failure_that_every_event_would_meet_stops_the_reading(backfill, kafka):
    backfill.topic = kafka.create_topic(
        config={"cleanup.policy": "compact"}
    )  # it takes no record without a key
    write_contract(backfill.file.parent, backfill.topic, framing="none")
    done = backfill.run(lines(orders(20_000)), "--format", "json", "--max-in-flight", "10")
    count = json.loads(done.stdout)
    assert 0 < count["read"] == count["refused"] + count["unknown"] < 100
    assert (count["complete"], done.returncode) == (False, 1)


def test_a_dry_run_registers_nothing_and_an_ambiguous_cell_that_would_pass_is_refused(tmp_path):
    total = {"name": "total", "type": "decimal(9,3)"}
    write_contract(tmp_path, schema={"type": "record", "fields": [total, {"name": "n", "type": "int"}]})
    flags = ["--contracts", tmp_path, "--registry-url", f"http://127.0.0.1:{free_port()}", "--dry-run"]
    done = run("gatekeeper", "publish", "orders", "-", *flags, input="total;n\n1,5;1\n1.200;2\n")
    assert done.stdout.startswith("2 read = 1 published + 0 dead-lettered + 1 refused")
    unknown = run("gatekeeper", "publish", "others", "-", *flags, input="{}")
    assert (unknown.returncode, unknown.stdout) == (2, "")


def test_a_shared_store_catches_what_an_earlier_run_published(backfill, redis_url):
    assert backfill.run(lines(orders(2)), "--state-url", redis_url).returncode == 0
    again = backfill.run(lines(orders(3)), "--state-url", redis_url)
    assert again.stdout.startswith("3 read = 1 published + 2 dead-lettered")


def test_a_skip_past_the_end_is_no_success(tmp_path):
    write_contract(tmp_path)
    flags = ["--contracts", tmp_path, "--dry-run", "--skip", 3]
    done = run("gatekeeper", "publish", "orders", "-", *flags, input=lines(orders(2)))
    assert (done.returncode, "past the end, as there are 2 events" in done.stderr) == (2, True)
