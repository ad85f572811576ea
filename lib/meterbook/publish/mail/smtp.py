"""Delivery over SMTP, with verified TLS."""

import os
import smtplib
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.mail import Mail, bare_address
from meterbook.model.secrets import SMTP_PASSWORD, SMTP_TOKEN
from meterbook.publish.mail.body import Body
from meterbook.publish.mail.message import compose
from meterbook.publish.mail.web import access_token

PORTS = {"starttls": 587, "tls": 465, "none": 25}
TIMEOUT_SECONDS = 60
PAUSES_SECONDS = (1, 4, 10, None)
# Amazon SES takes no more in one message.
MOST_RECIPIENTS = 50


class SmtpClient:
    """A client of the mail server. It connects for each message, since a report's mails are few."""

    def __init__(self, mail: Mail) -> None:
        if not mail.sender:
            raise InputError("mail.sender is not set. Give the address that the mail comes from.")
        self.mail, self.sender, self.port = mail, bare_address(mail.sender), mail.port or PORTS[mail.security]
        self.password, self.token = os.environ.get(SMTP_PASSWORD), os.environ.get(SMTP_TOKEN)
        has_login = self.password or self.token or mail.oauth
        if has_login and mail.security == "none":
            raise InputError("mail.security is none, so the login would travel in the clear. Use starttls or tls.")
        if mail.user and not has_login:
            raise InputError(f"mail.user is set, but neither {SMTP_PASSWORD} nor {SMTP_TOKEN} is in the environment.")
        if not ((self.password or "") + (self.token or "")).isascii():
            raise InputError(f"{SMTP_PASSWORD} and {SMTP_TOKEN} must be ASCII, as Python's SMTP login needs.")
        try:
            self.context = ssl.create_default_context(cafile=mail.ca_file)
        except OSError as error:
            raise InputError(f"mail.ca_file {mail.ca_file} cannot be used ({error}). Give a PEM file.") from None

    def send(self, message: bytes, recipients: Sequence[str], accepted: Callable[[list[str]], None]) -> dict[str, str]:
        """Tell `accepted` at once of each who is served, and give the server's reason for each who is not."""
        refused: dict[str, str] = {}
        for start in range(0, len(recipients), MOST_RECIPIENTS):
            waiting = list(recipients[start : start + MOST_RECIPIENTS])
            for pause in PAUSES_SECONDS:
                answers = self._attempt(message, waiting, accepted)
                refused = {name: why for name, why in refused.items() if name not in waiting}
                refused |= {name: f"{code or 'no answer:'} {text}" for name, (code, text) in answers.items()}
                waiting = [name for name, (code, _) in answers.items() if code < 500]
                if not (waiting and pause):
                    break
                time.sleep(pause)
        return refused

    def tell(self, body: Body, to: list[str], token: str) -> str | None:
        """Send a mail that is not recorded here. The result is the server's reasons, if it refused anyone."""
        message = compose(body, sender=str(self.mail.sender), to=to, token=token, attachments={})
        return ", ".join(self.send(message, list(map(bare_address, to)), lambda _: None).values()) or None

    def _attempt(
        self, message: bytes, recipients: list[str], accepted: Callable[[list[str]], None]
    ) -> dict[str, tuple[int, str]]:
        """Each refusal's code and text. The code is 0 where the connection failed; any under 500 may pass."""
        server = None
        try:
            server = self._connect()
            refusals = server.sendmail(self.sender, recipients, message)
        except ssl.SSLCertVerificationError as error:
            raise MeterbookError(
                f"The certificate of {self.mail.host} is not trusted ({error.verify_message}), so nothing was sent. "
                "Check mail.host, or name a private authority in mail.ca_file."
            ) from None
        except ssl.SSLEOFError:
            return dict.fromkeys(recipients, (0, "the connection was dropped"))
        except (smtplib.SMTPNotSupportedError, ssl.SSLError) as error:
            raise MeterbookError(f"{self.mail.host}:{self.port}: {error} Check mail.security and mail.port.") from None
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421, the rest were never tried.
            return {name: _answer(*error.recipients.get(name, (0, b"not tried"))) for name in recipients}
        except smtplib.SMTPResponseException as error:
            if isinstance(error, smtplib.SMTPAuthenticationError) and error.smtp_code >= 500:
                raise MeterbookError(
                    f"{self.mail.host} refused the login ({error.smtp_code}). Check mail.user and its secret."
                ) from None
            return dict.fromkeys(recipients, _answer(error.smtp_code, error.smtp_error))
        except OSError as error:
            return dict.fromkeys(recipients, (0, f"{self.mail.host}:{self.port}: {error}"))
        else:
            accepted([name for name in recipients if name not in refusals])
            return {name: _answer(*answer) for name, answer in refusals.items()}
        finally:
            if server:
                with suppress(OSError):
                    server.quit()
                server.close()

    def _connect(self) -> smtplib.SMTP:
        mail, user = self.mail, self.mail.user or self.sender
        if mail.oauth and not self.token:
            self.token = access_token(mail.oauth)
        if mail.security == "tls":
            server: smtplib.SMTP = smtplib.SMTP_SSL(mail.host, self.port, timeout=TIMEOUT_SECONDS, context=self.context)
        else:
            server = smtplib.SMTP(mail.host, self.port, timeout=TIMEOUT_SECONDS)
        try:
            if mail.security == "starttls":
                server.starttls(context=self.context)
            server.ehlo_or_helo_if_needed()
            if self.token:
                # A challenge carries the server's error, and wants an empty reply.
                server.auth(
                    "XOAUTH2",
                    lambda challenge=None: "" if challenge else f"user={user}\1auth=Bearer {self.token}\1\1",
                )
            elif self.password:
                server.login(user, self.password)
        except BaseException:
            server.close()
            raise
        return server


def _answer(code: int, text: bytes | str) -> tuple[int, str]:
    return max(code, 0), " ".join((text.decode(errors="replace") if isinstance(text, bytes) else text).split())
