"""Real local servers for mail and webhooks."""

import base64
import email
import email.policy
import socket
import ssl
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

PASSWORD, TOKEN = "correct-horse", "token-123"


class Inbox:
    """`answers` holds, for a recipient, the replies to give before accepting it."""

    def __init__(self):
        self.received, self.answers, self.drops, self.on_data = [], {}, 0, lambda: None

    @property
    def recipients(self):
        return sorted(to for recipients, _ in self.received for to in recipients)

    def to(self, address):
        return next(message for recipients, message in self.received if address in recipients)

    async def auth_XOAUTH2(self, server, args):
        return AuthResult(success=f"auth=Bearer {TOKEN}" in base64.b64decode(args[1]).decode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.answers.get(address):
            return self.answers[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.drops:
            self.drops -= 1
            server.transport.abort()
        else:
            self.received.append(
                (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
            )
            self.on_data()
        return "250 OK"


@contextmanager
def smtp_server(security="starttls"):
    """Its inbox, and the `mail` parameters that reach it."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = {
        "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
        "tls": {"ssl_context": context, "auth_require_tls": False},
        "none": {},
    }[security]
    inbox = Inbox()

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password.decode() == PASSWORD, handled=False)

    controller = Controller(inbox, hostname="127.0.0.1", port=port, authenticator=check, **options)
    controller.start()
    try:
        yield (
            inbox,
            {
                "host": "127.0.0.1",
                "port": port,
                "security": security,
                "ca_file": "ca.pem",
                "sender": "FinOps <finops@example.com>",
            },
        )
    finally:
        controller.stop()


@contextmanager
def web_server():
    """Its address, and the path and body of each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
            self.send_response(404 if "gone" in self.path else 200)
            self.end_headers()
            self.wfile.write(f'{{"access_token": "{TOKEN}"}}'.encode())

        do_GET = do_POST

        def log_message(self, *_):
            """Its log would be taken for the output of a command that runs in this process."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
