"""The few requests that go over HTTP. Their addresses are secrets, and appear in no message."""

import html
import os
import sys
import time
from typing import Any

import requests

from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.mail import OAuth, is_private_route
from meterbook.model.secrets import HEARTBEAT, OAUTH_REFRESH, OAUTH_SECRET

TIMEOUT_SECONDS = 30
PAUSES_SECONDS = (1, 4, None)
LONGEST_PAUSE_SECONDS = 60


def _request(what: str, method: str, url: str, **content: Any) -> requests.Response:
    if not is_private_route(url):
        raise InputError(f"The address of {what} must start with https://.")
    for pause in PAUSES_SECONDS:
        asked = ""
        try:
            reply = requests.request(method, url, timeout=TIMEOUT_SECONDS, allow_redirects=method == "GET", **content)
            if 200 <= reply.status_code < 300:
                return reply
            problem, asked = f"status {reply.status_code}", reply.headers.get("Retry-After", "")
            if reply.status_code < 500 and reply.status_code != 429:
                break
        except requests.RequestException as error:
            problem = type(error).__name__
        if pause:
            time.sleep(min(int(asked), LONGEST_PAUSE_SECONDS) if asked.isdecimal() else pause)
    raise MeterbookError(f"The request to {what} failed: {problem}.")


def access_token(oauth: OAuth) -> str:
    """An OAuth token for the mail server: by a refresh token if there is one, else by the application's credentials."""
    secret, refresh = os.environ.get(OAUTH_SECRET), os.environ.get(OAUTH_REFRESH)
    if not (secret or refresh):
        raise InputError(f"mail.oauth needs {OAUTH_SECRET} in the environment.")
    form = {
        "grant_type": "refresh_token" if refresh else "client_credentials",
        "client_id": oauth.client_id,
        "client_secret": secret,
        "refresh_token": refresh,
        "scope": oauth.scope,
    }
    try:
        return str(_request("mail.oauth.token_url", "POST", oauth.token_url, data=form).json()["access_token"])
    except (ValueError, KeyError, TypeError):
        raise MeterbookError("mail.oauth.token_url gave no access token. Check the address.") from None


def post_to_webhook(variable: str, text: str) -> None:
    """Post the text, escaped as Slack asks, so that a name cannot mention a channel or make a link."""
    _request(variable, "POST", os.environ[variable], json={"text": html.escape(text, quote=False), "mrkdwn": False})


def ping_heartbeat() -> None:
    """Tell the monitor of a success. One that misses the ping raises its own alarm, so a failure is only reported."""
    try:
        _request(HEARTBEAT, "GET", os.environ[HEARTBEAT])
    except MeterbookError as error:
        print(error, file=sys.stderr)


def check_heartbeat() -> None:
    if not is_private_route(os.environ.get(HEARTBEAT, "")):
        raise InputError(f"--heartbeat needs an https address in the environment variable {HEARTBEAT}.")
