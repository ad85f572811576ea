"""Who gets a report, and through which server. Secrets are never parameters."""

import re
from email.utils import getaddresses
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from meterbook.model.group import Group, as_list
from meterbook.model.teams import Teams


def bare_address(text: str) -> str:
    return getaddresses([text])[0][1]


def _address(text: str) -> str:
    is_one = text.isprintable() and len(getaddresses([text])) == 1
    if not (is_one and re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", bare_address(text), re.ASCII)):
        raise ValueError("write one address on one line, such as cfo@example.com or Finance <cfo@example.com>")
    return text


def is_private_route(url: str) -> bool:
    """Whether a secret can travel to this address unread."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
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
    series: str | None = Field(
        None, description="Any name. Mails of another series are other mails, though report, month and team agree."
    )
    record: str | None = Field(
        None,
        description="The folder, here or in object storage, that records what was sent. "
        "Default: `meterbook-sent` beside the parameter file.",
    )

    @model_validator(mode="after")
    def _teams_differ(self) -> Self:
        self.check_teams(Teams())
        return self

    def check_teams(self, teams: Teams) -> None:
        """Each team is named once, so that it has one report and one list of recipients."""
        for field, names in (("teams", self.teams), ("comments", self.comments)):
            for name in names:
                if not teams.key(name):
                    raise ValueError(f"{field} has a blank name. Write the team's name")
                if (first := teams.find(name, names)) != name:
                    raise ValueError(f"{field} has {first!r} and {name!r}, which are one team. Keep one of them")

    def addresses_of(self, team: str | None, teams: Teams) -> list[str]:
        return self.teams.get(teams.find(team, self.teams) or "", [])

    def comment_for(self, team: str, teams: Teams) -> str | None:
        return self.comments.get(teams.find(team, self.comments) or "")
