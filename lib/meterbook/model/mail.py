"""Who gets a report, and through which server. Secrets are never parameters."""

import re
from email.utils import getaddresses
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from meterbook.model.group import Group, as_list

PASSWORD, TOKEN = "METERBOOK_SMTP_PASSWORD", "METERBOOK_SMTP_TOKEN"
OAUTH_SECRET, OAUTH_REFRESH = "METERBOOK_OAUTH_SECRET", "METERBOOK_OAUTH_REFRESH_TOKEN"
WEBHOOK, HEARTBEAT = "METERBOOK_WEBHOOK_URL", "METERBOOK_HEARTBEAT_URL"


def bare_address(text: str) -> str:
    return getaddresses([text])[0][1]


def _address(text: str) -> str:
    is_one = text.isprintable() and len(getaddresses([text])) == 1
    if not (is_one and re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", bare_address(text), re.ASCII)):
        raise ValueError("write one address on one line, such as cfo@example.com or Finance <cfo@example.com>")
    return text


def is_private_route(url: str) -> bool:
    """Whether a secret can travel to this address unread."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1"))


def _token_url(url: str) -> str:
    if not is_private_route(url):
        raise ValueError("the address must start with https://")
    return url


Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[list[Address], BeforeValidator(as_list, json_schema_input_type=str | list[str])]
Attachment = Literal["html", "xlsx", "pdf"]


class OAuth(Group):
    token_url: Annotated[str, AfterValidator(_token_url)] = Field(description="The provider's token endpoint.")
    client_id: str = Field(description="The application's id.")
    scope: str | None = Field(None, description="For Microsoft 365: `https://outlook.office365.com/.default`.")


class Mail(Group):
    host: str = Field("localhost", description="The SMTP server.")
    port: int | None = Field(None, gt=0, lt=65_536, description="Default: 587 for `starttls`, 465 for `tls`, else 25.")
    security: Literal["starttls", "tls", "none"] = Field("starttls", description="`starttls`, `tls` or `none`.")
    ca_file: str | None = Field(None, description="A certificate authority to trust, for a private server.")
    user: str | None = Field(None, pattern=r"^[!-~]+$", description="The login. Default: the sender's address.")
    oauth: OAuth | None = Field(None, description="Log in by OAuth 2.")
    sender: Address | None = Field(None, description="The From address.")
    to: Addresses = Field([], description="Who gets the company's report.")
    teams: dict[str, Addresses] = Field({}, description="Who gets each team's own report.")
    operator: Addresses = Field([], description="Who is told when a delivery fails or is held.")
    comment: str | None = Field(None, max_length=5_000, description="Your own words, at the top of the company's mail.")
    comments: dict[str, Annotated[str, Field(max_length=5_000)]] = Field({}, description="The same, for each team.")
    attach: Annotated[list[Attachment], BeforeValidator(as_list, json_schema_input_type=str | list[Attachment])] = (
        Field([], description="Any of `html`, `xlsx` and `pdf`.")
    )
    quiet_hours: float = Field(4, ge=0, description="With `--new`: the least time between two notices to one owner.")

    @model_validator(mode="after")
    def _teams_differ(self) -> Self:
        if len({team.lower() for team in self.teams}) < len(self.teams):
            raise ValueError("two teams differ only in case")
        return self

    def addresses_of(self, team: str) -> list[str]:
        return [to for name, addresses in self.teams.items() if name.lower() == str(team).lower() for to in addresses]

    def comment_for(self, team: str) -> str | None:
        return next((text for name, text in self.comments.items() if name.lower() == team.lower()), None)
