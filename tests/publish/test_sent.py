"""A mail is sent once wherever it was built, and corrected when its figures change."""

import json
import shutil
from pathlib import Path

import pytest
from servers import smtp_server, web_server
from support import ROOT, costs, days, focus, nightly, write

import meterbook
from meterbook.model.loading import validate
from meterbook.model.mail import Mail
from meterbook.model.teams import Teams
from meterbook.publish.mail.figures import Summary, changes
from meterbook.publish.mail.record import Mailing, known_deliveries, opened
from meterbook.publish.mail.sender import Sender
from meterbook.publish.mail.sending import mail_settings
from meterbook.publish.mail.webhooks import Webhooks
from meterbook.publish.plan import Request

CFO, LEAD, OTHER, OPS = (f"{name}@example.com" for name in ("cfo", "lead", "other", "oncall"))
HOOK = "METERBOOK_WEBHOOK_URL"
JUNE = {"report": "monthly", "month": "2026-06", "team": None, "currency": "USD", "effective_cost": 900}
DOUBLED = JUNE | {"effective_cost": 1800}


@pytest.fixture
def server():
    with smtp_server("none") as found:
        yield found


def bill(ml=10):
    rows = costs("2026-05-01", "2026-05-31", team="ml") + costs("2026-06-01", "2026-06-30", cost=ml, team="ml")
    write("costs.csv", rows + costs("2026-05-01", "2026-06-30", "ledger", 20, team="finance"))


def restore_version_1():
    """What 56fdf39 left after it had sent `bill()`: June to --out, May with -p by=team, and health's notices."""
    shutil.copytree(ROOT / "tests/mail_v1/default", "outputs")
    shutil.copytree(ROOT / "tests/mail_v1/reports", "reports")


def sender(file="p.yaml", report="monthly", out=None, **overrides):
    request = Request(report, [], file, overrides, out)
    return Sender.of(request, mail_settings(request))


def note(who, summary, folder="out"):
    Path(folder).mkdir(exist_ok=True)
    with opened(Mailing(who, Summary(**summary)), Path(folder), known_deliveries(who)) as record:
        record.note([CFO], f"<{summary['effective_cost']}@example.com>")


def earlier(who, summary):
    return Mailing(who, Summary(**summary)).among(known_deliveries(who))


def test_changed_figures_are_reported_and_corrected_once_for_those_whom_they_concern(server, quick_command):
    inbox, mail = server
    mail |= {"to": CFO, "teams": {"ml": LEAD, "finance": OTHER}, "operator": OPS}
    write("p.yaml", json.dumps({"inputs": "costs.csv", "mail": mail}))
    line = ("send", "monthly", "-f", "p.yaml", "--deliver")
    bill()
    assert quick_command(*line).returncode == 0
    bill(ml=20)
    done = quick_command(*line, "--out", "elsewhere", "-p", "by=team")
    assert (done.returncode, inbox.recipients) == (1, [CFO, LEAD, OPS, OTHER]), done.stderr
    for text in (done.stderr, inbox.to(OPS).get_body(("plain",)).get_content()):
        assert "from $900.00 to $1,200.00" in text and "from $300.00 to $600.00" in text
        assert f"sent to {OTHER}" not in text
    assert quick_command(*line, "--correction").returncode == 0
    assert [to for to, _ in inbox.received[4:]] == [[CFO], [LEAD]]
    correction = inbox.received[-1][1]
    assert correction["Subject"] == (
        "Correction: spend in the monthly report of June 2026 for ml is $600.00, not $300.00"
    )
    opening = correction.get_body(("plain",)).get_content().splitlines()[0]
    assert opening.startswith("This is a correction.") and opening.endswith("Spend changed from $300.00 to $600.00.")
    assert correction["In-Reply-To"] == correction["References"] == inbox.to(LEAD)["Message-ID"]
    assert (quick_command(*line, "--correction", "-p", "team=ML").returncode, len(inbox.received)) == (0, 6)
    copy = Path("outputs/monthly/2026-06-team-ml/deliveries.json").read_text()
    assert not any(word in copy for word in ("finance", CFO, "p.yaml", "900.00"))


def test_a_mail_is_known_from_another_directory_and_in_a_moved_checkout(tmp_path, monkeypatch):
    write("first/p.yaml", "inputs: exports")
    monkeypatch.chdir("first")
    note(sender(), JUNE)
    shutil.rmtree("out")
    monkeypatch.chdir(tmp_path)
    assert earlier(sender("first/p.yaml", out="other"), DOUBLED)
    shutil.copytree("first", "second")
    monkeypatch.chdir("second")
    assert earlier(sender(), DOUBLED) and earlier(sender(inputs="restated"), DOUBLED)
    assert earlier(sender(shutil.copy("p.yaml", "copy.yaml")), DOUBLED)


def test_a_machine_that_keeps_only_its_reports_knows_what_it_sent():
    write("p.yaml", "inputs: exports")
    note(sender(out="out"), JUNE)
    shutil.rmtree("meterbook-sent")
    assert earlier(sender(out="out"), JUNE)


def test_a_record_in_a_bucket_serves_every_checkout(bucket):
    for folder in ("one", "two"):
        write(f"{folder}/p.yaml", "{inputs: s3://bills/cur, mail: {record: s3://bills/sent}}")
    note(sender("one/p.yaml"), JUNE)
    assert earlier(sender("two/p.yaml"), DOUBLED) and (bucket / "sent/deliveries.json").exists()


def test_another_company_series_month_or_team_is_another_mail():
    write("p.yaml", "inputs: acme")
    note(sender(), JUNE)
    assert not earlier(sender(write("globex.yaml", "inputs: globex")), DOUBLED)
    assert not earlier(sender(mail={"series": "board"}), JUNE)
    assert not earlier(sender(), JUNE | {"month": "2026-07"})
    assert not earlier(sender(), JUNE | {"team": "ml"})


def test_another_notebook_of_the_same_name_is_another_mail():
    write("p.yaml", "inputs: acme")
    for folder, source in (("a", "monthly"), ("b", "attribution")):
        write(f"{folder}/mine.ipynb", (ROOT / f"reports/{source}.ipynb").read_bytes())
    note(sender(report="a/mine.ipynb"), JUNE | {"report": "mine"})
    assert earlier(sender(report="a/mine.ipynb"), DOUBLED | {"report": "mine"})
    assert not earlier(sender(report="b/mine.ipynb"), DOUBLED | {"report": "mine"})


def test_a_respelt_team_has_had_its_mail_and_a_similar_one_has_not():
    write("p.yaml", "inputs: acme")
    note(sender(), JUNE | {"team": "data-eng"})
    assert earlier(sender(spellings={"values": {"Platform": ["DATA-ENG"]}}), JUNE | {"team": "platform"})
    assert not earlier(sender(), JUNE | {"team": "data_eng"})


@pytest.mark.parametrize("teams", [{" ": CFO}, {"ml": CFO, "ML ": LEAD}, {"bi": CFO, "analytics": LEAD}])
def test_a_blank_team_or_one_named_twice_is_refused(teams):
    with pytest.raises(meterbook.InputError, match=r"blank name|are one team"):
        sender(None, mail={"teams": teams}, spellings={"values": {"analytics": ["bi"]}})


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({"title": "By team"}, {"title": "By service"}, []),
        ({"billed_cost": 5}, {"billed_cost": None}, ["The billed cost changed from $5.00 to unknown."]),
        ({}, {"currency": "EUR"}, ["Spend changed from $900.00 to €900.00."]),
        ({"as_of": "2026-06-30T06:00"}, {"as_of": "2026-06-30T09:00", "effective_cost": 1}, []),
        (
            {"report": "margin", "title": "On time"},
            {"report": "margin", "title": "Late", "effective_cost": 1},
            ["The finding changed from “On time” to “Late”."],
        ),
    ],
)
def test_only_what_a_mail_stands_for_counts_as_a_change(before, after, said):
    assert list(map(str, changes(Summary(**JUNE | before).figures, Summary(**JUNE | after).figures))) == said


def test_version_1_deliveries_are_found_wherever_they_lie_and_can_be_corrected(server, quick_command):
    inbox, mail = server
    restore_version_1()
    bill(ml=20)
    write("p.yaml", json.dumps({"inputs": "costs.csv", "mail": mail | {"to": CFO, "teams": {"ml": LEAD}}}))
    assert {(entry.month, entry.team, entry.message_id) for entry in known_deliveries(sender())} == {
        ("2026-06", None, "<25b11298bdb09b5954e1@example.com>"),
        ("2026-06", "ml", "<48170959697531dd0ea9@example.com>"),
        ("2026-05", None, "<84be6fb3bc9f6393c750@example.com>"),
        ("2026-05", "ml", "<053a10165fb8be4c6109@example.com>"),
    }
    done = quick_command("send", "monthly", "-f", "p.yaml", "-p", "team=ml", "--deliver", "--correction")
    assert (done.returncode, inbox.recipients) == (0, [LEAD]), done.stderr
    assert inbox.to(LEAD)["Subject"].endswith("is $600.00, not $300.00")
    assert inbox.to(LEAD)["In-Reply-To"] == "<48170959697531dd0ea9@example.com>"


def test_version_1_notices_are_honoured_and_no_team_gets_anothers(server, quick_command):
    inbox, mail = server
    restore_version_1()
    rows = nightly(peak_rss_mb=900) + nightly("silver", peak_rss_mb=900) + nightly("quiet")
    teams = {"gold": "ml", "silver": "data_eng", "quiet": "data-eng"}
    write("runs.csv", [row | {"team": teams[row["pipeline"]]} for row in rows])
    mail |= {"to": OPS, "teams": {"ml": LEAD}, "quiet_hours": 0}
    write("p.yaml", json.dumps({"inputs": "runs.csv", "month": "2026-06", "mail": mail}))
    with web_server() as (url, posts):
        line = ("send", "health", "-f", "p.yaml", "--new", "--deliver", "--out", "elsewhere")
        done = quick_command(*line, **{f"{HOOK}_DATA_ENG": url})
    assert (done.returncode, posts, inbox.recipients) == (3, [], [OPS]), done.stderr
    assert "silver" in inbox.to(OPS)["Subject"]
    assert all(Webhooks(Teams(), []).exact_variable(team) in done.stderr for team in ("data-eng", "data_eng"))


@pytest.mark.parametrize(("one", "other", "short"), [("data-eng", "data_eng", "DATA_ENG"), ("営業", "開発", "__")])
def test_a_webhook_variable_serves_one_team_only(one, other, short, monkeypatch):
    monkeypatch.setenv(f"{HOOK}_{short}", "https://example.com/either")
    assert Webhooks(Teams(), [one, one.upper(), "ml"]).variable(one) == f"{HOOK}_{short}"
    both = Webhooks(Teams(), [one, other])
    assert (both.variable(one), both.variable(other)) == (None, None)
    monkeypatch.setenv(both.exact_variable(one), "https://example.com/one")
    assert (both.variable(one), both.problem(one), both.variable(other)) == (both.exact_variable(one), None, None)


def test_addresses_and_comments_follow_spellings():
    mail, teams = validate(Mail, {"teams": {"BI": LEAD}, "comments": {"bi": "Hello"}}), Teams({"analytics": ["bi"]})
    assert (mail.addresses_of("Analytics", teams), mail.comment_for("Analytics", teams)) == ([LEAD], "Hello")
    assert mail.addresses_of(None, teams) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is damaged"),
        ('{"format_version": 1, "salt": "a", "entries": [{}]}', "is damaged"),
        ('{"format_version": 3}', "newer"),
    ],
)
def test_a_record_that_cannot_be_read_stops_the_mail(text, message):
    write("meterbook-sent/deliveries.json", text)
    with pytest.raises(meterbook.InputError, match=message):
        known_deliveries(sender(None))


def test_an_account_whose_export_stops_holds_the_mail_and_is_named(server, quick_command):
    inbox, mail = server
    for name, account, last in (("a", "shop", "2026-06-30"), ("b", "research", "2026-06-10")):
        columns = {"ProviderName": "Cloud", "SubAccountId": account}
        write(f"bills/{name}.csv", [focus(day, 100, **columns) for day in days("2026-05-01", last)])
    write("p.yaml", json.dumps({"inputs": "bills", "mail": mail | {"to": CFO, "operator": OPS}}))
    done = quick_command("send", "monthly", "-f", "p.yaml", "-p", "month=2026-06", "--deliver")
    assert (done.returncode, inbox.recipients) == (1, [OPS]), done.stderr
    for text in (done.stderr, inbox.to(OPS).get_body(("plain",)).get_content()):
        assert "the mail is held" in text and "research" in text and "shop" not in text
