"""Stand-ins for the HTTP APIs of BigQuery, Athena and Databricks. The vendors' own clients talk to them.

Each runs the SQL that it is sent on a DuckDB table, and gives the result in small pages.
"""

import io
import json
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pyarrow
from vendor_tables import answer

PAGE_ROWS = 7
TOKEN = "dapi-not-in-any-output"


class Warehouse:
    """`trouble` is how its next queries end: denied, slow, or the vendor's own limit."""

    def __init__(self, db):
        self.db, self.trouble, self.requests, self.cancelled = db, None, [], False

    def start(self, request, sql):
        self.requests.append(request)
        self.result, self.polls = answer(self.db, sql, self.dialect).to_arrow_table(), 0

    def is_running(self):
        self.polls += 1
        return self.trouble == "slow" or self.polls < 2

    def page(self, token):
        """Its rows, and the token of the next."""
        first = int(token or 0)
        rows = [list(row.values()) for row in self.result.slice(first, PAGE_ROWS).to_pylist()]
        return rows, str(first + PAGE_ROWS) if first + PAGE_ROWS < len(self.result) else None


class BigQuery(Warehouse):
    dialect = "bigquery"

    def environment(self):
        return {"BIGQUERY_EMULATOR_HOST": self.address, "GOOGLE_CLOUD_PROJECT": "p"}

    def reply(self, path, query, headers, body):
        if path.endswith("/cancel"):
            self.cancelled = True
            return {"job": self.requests[-1]}
        if path.endswith("/jobs"):
            self.start(body, body["configuration"]["query"]["query"])
        job = self.requests[-1]
        if "/jobs" in path:
            reason = {"denied": "accessDenied", "limit": "bytesBilledLimitExceeded"}.get(self.trouble)
            error = {"reason": reason, "message": "Access Denied" if self.trouble == "denied" else "Over the limit"}
            ended = {"state": "DONE"} | ({"errorResult": error, "errors": [error]} if reason else {})
            return job | {"status": {"state": "RUNNING"} if self.is_running() else ended}
        rows, token = self.page(query.get("pageToken")) if query.get("maxResults") != "0" else ([], None)
        kinds = {"timestamp": "TIMESTAMP", "decimal": "BIGNUMERIC", "int": "INTEGER", "bool": "BOOLEAN"}
        fields = [
            {"name": f.name, "type": next((kinds[k] for k in kinds if str(f.type).startswith(k)), "STRING")}
            for f in self.result.schema
        ]

        def cell(value):
            if isinstance(value, datetime):
                return str(round(value.timestamp() * 1e6))
            return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)

        cells = [{"f": [{"v": cell(value)} for value in row]} for row in rows]
        whole = {
            "jobReference": job["jobReference"],
            "jobComplete": True,
            "totalRows": str(len(self.result)),
            "schema": {"fields": fields},
        }
        return {name: part for name, part in (whole | {"rows": cells, "pageToken": token}).items() if part}


class Athena(Warehouse):
    dialect = "athena"

    def environment(self):
        keys = {"AWS_ACCESS_KEY_ID": "reader", "AWS_SECRET_ACCESS_KEY": TOKEN, "AWS_EC2_METADATA_DISABLED": "true"}
        return keys | {"AWS_ENDPOINT_URL": self.address, "AWS_DEFAULT_REGION": "us-east-1"}

    def reply(self, path, query, headers, body):
        action = path.rpartition("/")[2]
        if action == "query-executions":
            self.start(body, body["QueryString"])
            return {"QueryExecutionId": "q"}
        if action == "stop":
            self.cancelled = True
            return {}
        if action == "q":
            denied = {"State": "FAILED", "StateChangeReason": "Access Denied", "AthenaError": {"ErrorCategory": 2}}
            ended = denied if self.trouble == "denied" else {"State": "SUCCEEDED"}
            return {"QueryExecution": {"Status": {"State": "QUEUED"} if self.is_running() else ended}}
        (rows, token), names = self.page(query.get("NextToken")), self.result.schema.names
        rows = [names] * ("NextToken" not in query) + rows
        data = [{"Data": [{} if value is None else {"VarCharValue": str(value)} for value in row]} for row in rows]
        described = {"ColumnInfo": [{"Name": name, "Type": "varchar"} for name in names]}
        return {"ResultSet": {"Rows": data, "ResultSetMetadata": described}} | ({"NextToken": token} if token else {})


class Databricks(Warehouse):
    dialect = "databricks"

    def environment(self):
        return {"DATABRICKS_HOST": self.address, "DATABRICKS_TOKEN": TOKEN, "DATABRICKS_WAREHOUSE_ID": "w"}

    def reply(self, path, query, headers, body):
        last = path.rpartition("/")[2]
        if last == "statements":
            self.start(body, body["statement"])
            return {"statement_id": "s", "status": {"state": "PENDING"}}
        if last == "cancel":
            self.cancelled = True
        elif last == "s":
            error = {"error_code": "BAD_REQUEST", "message": "[INSUFFICIENT_PERMISSIONS] Access Denied"}
            ended = {"state": "FAILED", "error": error} if self.trouble == "denied" else {"state": "SUCCEEDED"}
            manifest = {"total_chunk_count": -(-len(self.result) // PAGE_ROWS), "truncated": self.trouble == "limit"}
            return {"status": {"state": "RUNNING"} if self.is_running() else ended, "manifest": manifest}
        elif "/chunks/" in path:
            return {"external_links": [{"external_link": f"{self.address}/store/{last}", "http_headers": {"Key": "k"}}]}
        elif path.startswith("/store/") and headers["Key"] == "k" and "Authorization" not in headers:
            with pyarrow.ipc.new_stream(stream := io.BytesIO(), self.result.schema) as writer:
                writer.write(self.result.slice(int(last) * PAGE_ROWS, PAGE_ROWS))
            return stream.getvalue()
        return {}


@contextmanager
def stand_in(dialect, db, monkeypatch):
    warehouse = {kind.dialect: kind for kind in Warehouse.__subclasses__()}[dialect](db)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = warehouse.reply(url.path, dict(parse_qsl(url.query)), self.headers, json.loads(body or "{}"))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        warehouse.address = f"http://127.0.0.1:{server.server_port}"
        for name, value in warehouse.environment().items():
            monkeypatch.setenv(name, value)
        try:
            yield warehouse
        finally:
            server.shutdown()
