import email
import email.policy
import json
import re
import resource
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from python_calamine import CalamineWorkbook
from servers import PASSWORD, smtp_server, web_server
from support import command, costs, nightly, summary, write

import meterbook
from meterbook.model.loading import validate
from meterbook.model.mail import Mail
from meterbook.publish.mail import smtp
from meterbook.publish.mail.smtp import SmtpClient

LOGIN = {"METERBOOK_SMTP_PASSWORD": PASSWORD}
CFO, LEAD, OPS = "cfo@example.com", "lead@example.com", "oncall@example.com"


def settings(mail, last="2026-06-30", name="etl", **more):
    rows = costs("2026-05-01", "2026-05-31", name, team="ml") + costs("2026-06-01", last, name, 50, team="ml")
    write("exports/costs.csv", rows + costs("2026-05-01", last, "payroll_run", 777, team="treasury"))
    write("p.yaml", json.dumps({"inputs": ["exports"], "mail": {"to": [CFO], **mail}, **more}))
    return ("send", "monthly", "-f", "p.yaml")


@pytest.fixture
def server():
    with smtp_server() as found:
        yield found


def test_drafts_are_the_default_and_are_built_for_gmail_and_outlook(server, browser, quick_command):
    inbox, mail = server
    done = quick_command(
        *settings({**mail, "comment": "<b>We know</b>", "attach": ["html", "xlsx", "pdf"]}, name="=1+1"), **LOGIN
    )
    assert (done.returncode, inbox.received, CFO in done.stdout) == (0, [], True), done.stderr
    folder = Path("outputs/monthly/2026-06")
    message = email.message_from_bytes((folder / "mail/draft.eml").read_bytes(), policy=email.policy.default)
    assert (
        message["Subject"]
        == summary(folder)["title"]
        == "June: $24,810, up $413; =1+1 explains it, partly offset elsewhere"
    )
    kinds = [part.get_content_type() for part in message.walk()]
    assert kinds[:6] == [
        "multipart/mixed",
        "multipart/alternative",
        "text/plain",
        "multipart/related",
        "text/html",
        "image/png",
    ]
    page, text = (message.get_body((kind,)).get_content() for kind in ("html", "plain"))
    assert "$24,810.00" in page and "$24,810.00" in text and "&lt;b&gt;We know" in page and len(page) < 80_000
    assert not re.search(r"<(svg|style|script|picture|div)|data:|flex|grid|var\(|\drem|class=", page)
    assert set(re.findall(r'src="cid:([^"]+)', page)) == {
        part["Content-ID"][1:-1] for part in message.walk() if part["Content-ID"]
    }
    assert browser(folder / "mail/preview.html", 360, "document.documentElement.scrollWidth")[0] <= 360
    attached = {part.get_filename(): part.get_payload(decode=True) for part in message.iter_attachments()}
    assert attached["monthly-2026-06.pdf"].startswith(b"%PDF")
    rows = (
        CalamineWorkbook.from_path(folder / "report.xlsx")
        .get_sheet_by_name("attribution", load_merged_cells=False)
        .to_python()
    )
    assert (rows[1][0], sum(row[2] for row in rows[1:])) == ("=1+1", 24_810)


def test_each_team_gets_its_own_report_and_a_rerun_sends_nothing(server, quick_command):
    inbox, mail = server
    line = (
        *settings(
            {**mail, "teams": {"treasury": [OPS], "ML": [LEAD]}, "attach": ["html", "xlsx"], "comment": "payroll_run"}
        ),
        "--deliver",
    )
    assert quick_command(*line, **LOGIN).returncode == 0
    assert (inbox.recipients, inbox.to(LEAD)["Subject"][:16]) == ([CFO, LEAD, OPS], "ML, June: $1,500")
    folder = next(Path("outputs/monthly").glob("2026-06-team-ml*"))
    seen = [part.get_payload(decode=True) or b"" for part in inbox.to(LEAD).walk()] + [
        p.read_bytes() for p in folder.rglob("*.*")
    ]
    with zipfile.ZipFile(folder / "report.xlsx") as book:
        seen += map(book.read, book.namelist())
    for secret in (b"treasury", b"payroll_run", b"23,310", CFO.encode(), OPS.encode(), PASSWORD.encode()):
        assert not any(secret in content for content in seen), secret
    assert b"example.com" not in Path("outputs/monthly/2026-06/report.ipynb").read_bytes()
    assert (quick_command(*line, "-p", "mail.comment=Again", **LOGIN).returncode, len(inbox.received)) == (0, 3)
    assert (quick_command(*line, "--resend", "-p", "team=ml", **LOGIN).returncode, len(inbox.received)) == (0, 4)
    assert len({message["Message-ID"] for _, message in inbox.received}) == 4


def test_a_refused_recipient_is_reported_and_alone_is_tried_again(server, quick_command):
    inbox, mail = server
    inbox.answers[LEAD] = ["550 No such user"]
    line = (*settings({**mail, "to": [CFO, LEAD], "operator": OPS}), "--deliver")
    done = quick_command(*line, **LOGIN)
    assert (done.returncode, f"Not sent to {LEAD}: 550 No such user" in done.stderr) == (3, True)
    assert inbox.to(OPS)["Subject"] == "Meterbook: monthly failed"
    assert (quick_command(*line, **LOGIN).returncode, inbox.recipients) == (0, [CFO, LEAD, OPS])


def test_incomplete_data_holds_the_mail_and_a_failed_run_tells_the_operator(server, quick_command):
    inbox, mail = server
    line = (*settings({**mail, "operator": OPS}, last="2026-06-20"), "--deliver", "--heartbeat")
    with web_server() as (url, pings):
        secrets = {**LOGIN, "METERBOOK_HEARTBEAT_URL": f"{url}/ping"}
        statuses = [
            quick_command(*line, "-p", f"month={month}", **secrets).returncode for month in ("2026-06", "2020-01")
        ]
        assert (statuses, inbox.recipients, pings) == ([1, 2], [OPS, OPS], [])
        assert quick_command(*line, "-p", "month=2026-06", "--allow-incomplete", **secrets).returncode == 0
        assert (pings, "so far" in inbox.to(CFO)["Subject"]) == ([("/ping", "")], True)


def test_two_senders_at_once_send_one_mail(server):
    inbox, mail = server
    line = (*settings(mail), "--deliver")
    with ThreadPoolExecutor() as pool:
        assert [done.returncode for done in pool.map(lambda _: command(*line, **LOGIN), range(2))] == [0, 0]
    assert inbox.recipients == [CFO]


def test_a_sender_killed_in_mid_delivery_loses_nothing(server, monkeypatch, quick_command):
    inbox, mail = server
    line = (*settings({**mail, "teams": {"ml": LEAD}}), "--deliver")
    monkeypatch.setenv(*next(iter(LOGIN.items())))
    process = subprocess.Popen([sys.executable, "-m", "meterbook", *line], stderr=subprocess.DEVNULL)
    inbox.on_data = lambda: len(inbox.received) == 2 and process.kill()
    assert process.wait(120) == -9
    assert (quick_command(*line).returncode, inbox.recipients) == (0, [CFO, LEAD, LEAD])
    assert inbox.received[1][1]["Message-ID"] == inbox.received[2][1]["Message-ID"]


def test_a_full_disk_leaves_the_earlier_report_and_sends_nothing(server, quick_command):
    inbox, mail = server
    line = settings(mail)
    assert quick_command(*line).returncode == 0
    before = {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}
    done = subprocess.run(
        [sys.executable, "-m", "meterbook", *line, "--deliver"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, inbox.received, "Traceback" in done.stderr) == (3, [], False)
    assert {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()} == before


def test_a_line_break_in_a_name_adds_no_header(quick_command):
    assert quick_command(*settings({}, name="x\r\nBcc: spy@example.com"), "--out", "out").returncode == 0
    message = email.message_from_bytes(Path("out/mail/draft.eml").read_bytes(), policy=email.policy.default)
    assert message["Bcc"] is None and "Bcc: spy" in message["Subject"]
    with pytest.raises(meterbook.InputError, match="one address on one line"):
        validate(Mail, {"to": "a@example.com\nBcc: spy@example.com"})


def post(mail, *recipients):
    accepted = []
    return SmtpClient(validate(Mail, mail)).send(b"Subject: x\r\n\r\nx", recipients, accepted.extend), accepted


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_passing_failures_are_retried(security, monkeypatch):
    monkeypatch.setattr(smtp, "PAUSES_SECONDS", (0.01, 0.01, 0.01, None))
    monkeypatch.setenv("METERBOOK_SMTP_PASSWORD", "" if security == "none" else PASSWORD)
    with smtp_server(security) as (inbox, mail):
        inbox.drops, inbox.answers[LEAD] = 1, ["451 Later", "451 Later"]
        assert post(mail, CFO, LEAD) == ({}, [CFO, LEAD])
        assert inbox.recipients == [CFO, LEAD]


@pytest.mark.parametrize(
    ("change", "password", "message"),
    [
        ({"ca_file": None}, PASSWORD, "certificate .* is not trusted"),
        ({}, "wrong", "refused the login"),
        ({"security": "none"}, PASSWORD, "in the clear"),
    ],
)
def test_nothing_is_sent_without_a_safe_login(server, monkeypatch, change, password, message):
    inbox, mail = server
    monkeypatch.setenv("METERBOOK_SMTP_PASSWORD", password)
    with pytest.raises(meterbook.MeterbookError, match=message):
        post(mail | change, CFO)
    assert not inbox.received


def test_oauth_fetches_a_token_and_logs_in_with_it(server, monkeypatch):
    monkeypatch.setenv("METERBOOK_OAUTH_SECRET", "s3")
    with web_server() as (url, requests):
        assert post(server[1] | {"oauth": {"token_url": url, "client_id": "app"}}, CFO) == ({}, [CFO])
    assert requests[0][1] == "grant_type=client_credentials&client_id=app&client_secret=s3"


def test_owners_hear_only_what_is_new(server, quick_command):
    inbox, mail = server
    write("p.yaml", json.dumps({"inputs": ["runs.csv"], "month": "2026-06", "mail": {**mail, "teams": {"ml": LEAD}}}))
    line = ("send", "health", "-f", "p.yaml", "--new", "--deliver")
    with web_server() as (url, posts):
        secrets = {**LOGIN, "METERBOOK_WEBHOOK_URL": f"{url}/hook"}
        unowned = nightly("<!channel>", rows_out=1)
        write("runs.csv", nightly(peak_rss_mb=900, team="ml") + unowned)
        assert [quick_command(*line, **secrets).returncode for _ in range(2)] == [0, 0]
        assert (inbox.recipients, len(posts), "&lt;!channel&gt; handled" in posts[0][1]) == ([LEAD], 1, True)
        write("runs.csv", nightly(peak_rss_mb=900, rows_out=1, team="ml") + unowned)
        assert "wait for the end of mail.quiet_hours" in quick_command(*line, **secrets).stdout
        assert quick_command(*line, "-p", "mail.quiet_hours=0", **secrets).returncode == 0
        assert "memory" not in inbox.received[1][1].get_body(("plain",)).get_content()
        failed = quick_command(*line, "--resend", **secrets | {"METERBOOK_WEBHOOK_URL": f"{url}/gone-secret"})
    assert (failed.returncode, "status 404" in failed.stderr, "gone-secret" in failed.stderr + failed.stdout) == (
        3,
        True,
        False,
    )


def test_a_version_1_record_of_deliveries_is_honoured(server, quick_command):
    entry = {
        "report": "monthly",
        "month": "2026-06",
        "team": None,
        "recipient": CFO,
        "sent_at": "2026-07-03T06:00:00+00:00",
    }
    write("out/deliveries.json", json.dumps({"format_version": 1, "salt": "ab", "entries": [entry]}))
    done = quick_command(*settings(server[1]), "--deliver", "--out", "out", **LOGIN)
    assert (done.returncode, server[0].received) == (0, [])
