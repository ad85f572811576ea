"""Inputs, reports and history on a real S3 server."""

import json
from contextlib import contextmanager
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from programs import PASSWORD
from servers import smtp_server
from support import command, costs, focus, summary, totals, write

import meterbook
from meterbook.history import collecting
from meterbook.history.index import read_index
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.parameters import Parameters
from meterbook.reading.cache import cache_folder
from meterbook.remote.buckets import located, replace_if_unchanged


def test_a_bucket_reads_as_a_folder_does_and_is_never_stale(bucket):
    write(bucket / "costs/may.csv", costs("2026-05-01", "2026-05-31"))
    write(bucket / "costs/june.csv", costs("2026-06-01", "2026-06-30"))
    write(bucket / "costs/notes.txt", "No export")
    done = command("run", "monthly", "s3://bills/costs", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert summary("out")["effective_cost"] == 300
    assert not any(PASSWORD in path.read_text() for path in Path("out").rglob("*.*"))
    entries = set(cache_folder().iterdir())
    assert totals("s3://bills/costs") == (300, 300)
    assert set(cache_folder().iterdir()) == entries
    assert totals("s3://bills/costs/*.csv", "s3://bills/costs/june.csv") == (300, 300)
    write(bucket / "costs/june.csv", costs("2026-06-01", "2026-06-30", cost=20))
    assert totals("s3://bills/costs/") == (600, 600)


def test_problems_in_a_bucket_name_the_address(bucket, monkeypatch):
    write(bucket / "bad.csv", costs("2026-06-01", "2026-06-02", cost="lots"))
    for address, message in [("s3://bills", r"^s3://bills/bad\.csv.*lots"), ("s3://bills/none", "no export there")]:
        with pytest.raises(InputError, match=message):
            meterbook.load(address)
    with pytest.raises(InputError, match="Nothing can be kept at ftp"):
        meterbook.run("monthly", "s3://bills", out="ftp://bills/out")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(InputError, match="your credentials"):
        meterbook.load("s3://bills")

    with pytest.raises(InputError, match="your credentials"):
        meterbook.run("monthly", "demo:", out="s3://bills/out")


def test_a_superseded_delivery_is_not_fetched(bucket):
    write(bucket / "cur/20260601-20260701/20260610T000000Z/bill.csv", "never read")
    write(bucket / "cur/20260601-20260701/20260701T000000Z/bill.csv", costs("2026-06-01", "2026-06-30"))
    manifest = {"reportKeys": ["cur/20260601-20260701/20260701T000000Z/bill.csv"]}
    write(bucket / "cur/20260601-20260701/bill-Manifest.json", json.dumps(manifest))
    found = meterbook.load("s3://bills/cur").overview().summary
    assert found["effective_cost"] == 300
    assert [file["path"] for file in found["inputs"]] == ["s3://bills/cur/20260601-20260701/20260701T000000Z/bill.csv"]
    assert not any(copy.read_text() == "never read" for copy in cache_folder().glob("*/bill.csv"))


def test_reports_and_their_record_of_mail_live_in_a_bucket(bucket):
    write(bucket / "bill.csv", costs("2026-05-01", "2026-06-30"))
    write(bucket / "reports/2026-06/notes.txt", "Mine")
    may = meterbook.run("monthly", "s3://bills", month="2026-05", out="s3://bills/reports/2026-05")
    assert str(may.page) == "s3://bills/reports/2026-05/report.html"
    with smtp_server("none") as (inbox, mail):
        write("mail.yaml", json.dumps({"inputs": "s3://bills", "mail": mail | {"to": "cfo@example.com"}}))
        for cache in ("one", "another"):
            line = ["send", "monthly", "-f", "mail.yaml", "--out", "s3://bills/reports/2026-06", "--deliver"]
            done = command(*line, METERBOOK_CACHE=cache)
            assert done.returncode == 0, done.stderr
    assert inbox.recipients == ["cfo@example.com"]
    june = bucket / "reports/2026-06"
    assert (summary(june)["effective_cost"], summary(june)["compared_with"]["month"]) == (300, "2026-05")
    assert all((june / name).exists() for name in ("notes.txt", "tables/attribution.csv", "mail/draft.eml"))
    assert "2026-05/report.html" in (bucket / "reports/index.html").read_text()
    assert not Path("s3:").exists()


def test_a_history_in_a_bucket_grows_and_is_restated(bucket):
    for month, cost in [("05", 10), ("06", 10), ("06", 20), ("06", 30)]:
        bill = write("bill.csv", costs(f"2026-{month}-01", f"2026-{month}-30", cost=cost))
        collecting.collect(Parameters(inputs=[str(bill)]), "s3://bills/history")
    assert "Nothing new" in command("collect", "bill.csv", "--history", "s3://bills/history/").stdout
    assert totals(history="s3://bills/history", month="2026-05") == (300, 300)
    assert totals("s3://bills/history") == totals(bucket / "history") == (900, 900)
    assert {path.name for path in bucket.glob("history/*.parquet")} == read_index(bucket / "history").needed
    with pytest.raises(InputError, match="s3://bills/other: no history there"):
        totals(history="s3://bills/other")


def test_the_slower_of_two_collects_gives_way(bucket):
    may, june = (write(f"{m}.csv", costs(f"2026-{m}-01", f"2026-{m}-30")) for m in ("05", "06"))
    with pytest.raises(MeterbookError, match="Another collect"), collecting.working_copy("s3://bills/h") as copy:
        collecting.collect(Parameters(inputs=[str(may)]), copy)
        collecting.collect(Parameters(inputs=[str(june)]), "s3://bills/h")
    assert meterbook.load("s3://bills/h").charges.effective_cost.sum() == 300


def test_a_folders_name_does_not_make_its_bills_parts_of_one(bucket):
    for name, cost in [("june", 1), ("june-restated", 2)]:
        write(bucket / f"part1/{name}.csv", [focus("2026-06-01", cost)])
    with pytest.raises(InputError, match="cover the same spend"):
        totals("s3://bills/part1")


@contextmanager
def strict_s3(objects, before_put):
    """Objects as S3 documents them, for one purpose: rclone's server ignores the conditions of a write."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # The client waits for "100 Continue".

        def etag(self):
            return f'"{md5(objects[self.path]).hexdigest()}"' if self.path in objects else None

        def reply(self, status, body=b""):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", self.etag() or "")
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def do_GET(self):
            if "list-type" in self.path:
                return self.reply(200, b"<ListBucketResult><KeyCount>0</KeyCount></ListBucketResult>")
            return self.reply(200, objects[self.path]) if self.path in objects else self.reply(404)

        def do_HEAD(self):
            self.do_GET()

        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            before_put()
            is_taken = self.headers["If-None-Match"] == "*" and self.path in objects
            if is_taken or self.headers["If-Match"] not in (None, self.etag()):
                return self.reply(412, b"<Error><Code>PreconditionFailed</Code></Error>")
            objects[self.path] = body
            return self.reply(200)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("before", ["", "old"])
@pytest.mark.parametrize("rival", [{}, {"/bills/index": b"theirs"}])
def test_an_index_that_changes_in_the_last_instant_is_not_overwritten(before, rival, monkeypatch):
    objects = {"/bills/index": before.encode()} if before else {}
    with strict_s3(objects, before_put=lambda: objects.update(rival)) as endpoint:
        settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "writer", "SECRET_ACCESS_KEY": PASSWORD}
        for name, value in (settings | {"EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        assert replace_if_unchanged(located("s3://bills/index"), before, "ours") == (not rival)
    assert objects == (rival or {"/bills/index": b"ours"})
