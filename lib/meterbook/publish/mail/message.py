"""A body as a MIME message: mixed[alternative[text, related[html, PNGs]], attachments]."""

from collections.abc import Mapping, Sequence
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from meterbook.model.errors import InputError
from meterbook.model.mail import bare_address
from meterbook.publish.mail.body import Body

# Many servers stop at 10 MB, after encoding.
MOST_BYTES = 10_000_000
MEDIA_TYPES = {
    "html": ("text", "html"),
    "pdf": ("application", "pdf"),
    "xlsx": ("application", "vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}


def message_id(token: str, sender: str) -> str:
    return f"<{token}@{bare_address(sender).partition('@')[2]}>"


def compose(
    body: Body, sender: str, to: Sequence[str], token: str, attachments: Mapping[str, bytes], thread: Sequence[str] = ()
) -> bytes:
    """The message. `token` makes its Message-ID, by which a mailbox can drop a copy that is sent after a crash.

    `thread` holds the Message-IDs of the mails that this one follows, oldest first.
    """
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    # A name that looks like an encoded word could otherwise decode into a line break.
    message["Subject"] = body.subject.replace("=?", "= ?")
    message["From"], message["Date"], message["Message-ID"] = sender, formatdate(), message_id(token, sender)
    if thread:
        message["In-Reply-To"], message["References"] = thread[-1], " ".join(thread)
    message["Auto-Submitted"] = "auto-generated"
    if to:
        message["To"] = ", ".join(to)
    ids = [f"chart{number}.{token[:12]}@meterbook" for number in range(len(body.pictures))]
    message.set_content(body.text, cte="quoted-printable")
    message.add_alternative(body.html([f"cid:{cid}" for cid in ids]), subtype="html", cte="quoted-printable")
    page = message.get_body(("html",))
    assert page
    for number, (cid, png) in enumerate(zip(ids, body.pictures, strict=True), 1):
        page.add_related(png, "image", "png", cid=f"<{cid}>", filename=f"chart-{number}.png", disposition="inline")
    for name, content in attachments.items():
        message.add_attachment(content, *MEDIA_TYPES[name.rpartition(".")[2]], filename=name)
    content = message.as_bytes()
    if len(content) > MOST_BYTES:
        raise InputError(
            f"“{body.subject}” would be {len(content) / 1e6:.0f} MB, which servers refuse. "
            f"Attach less with mail.attach."
        )
    return content
