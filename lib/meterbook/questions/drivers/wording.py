"""A driver's name and its sentences."""

import re
from collections.abc import Callable
from decimal import Decimal

from meterbook.display import words
from meterbook.display.spending import dimension
from meterbook.display.words import Money
from meterbook.model.dimensions import TAG
from meterbook.model.scope import Scope
from meterbook.questions.drivers.compute import NEARLY_ALL, Driver, Effect

LONGEST_RESOURCE = 44
CATEGORIES = {"tax": "Tax", "credit": "Credits", "purchase": "Purchases and fees", "adjustment": "Adjustments"}


def name(driver: Driver) -> str:
    """What moved and where, such as "Amazon S3 Requests in account data-prod, eu-west-1"."""
    named, what = driver.slice, _what(driver)
    places = [f"account {_account(account)}"] if (account := named.get("account")) else []
    places += [value for key in ("region", "provider") if (value := named.get(key))]
    if pipeline := _pipeline(driver):
        what = f"{pipeline}'s {what}" if what else pipeline
    elif team := named.get("team"):
        what = f"{what or 'Spend'} of team {team}"
    parts = [what or "Spend", *([f"in {', '.join(places)}"] if places else [])]
    tags = [f"{key.removeprefix(TAG)}={value}" for key, value in named.items() if key.startswith(TAG)]
    parts += [f"tagged {words.listed(tags)}"] if tags else []
    blanks = [dimension(key) for key, value in named.items() if value is None]
    return " ".join(parts + ([f"with no {' or '.join(blanks)}"] if blanks else []))


def short_name(driver: Driver) -> str:
    """The name in the middle of a title."""
    if pipeline := _pipeline(driver):
        return pipeline
    text = name(driver)
    is_common_noun = not driver.slice.keys() & {"service", "sku", "resource"} or "category" in driver.context
    return text[0].lower() + text[1:] if is_common_noun and text.startswith(("Spend", *CATEGORIES.values())) else text


def label(driver: Driver) -> str:
    """The name on a chart, which may cut it short. What sets it apart comes first."""
    if resource := driver.slice.get("resource"):
        return _resource(resource)
    return driver.slice.get("sku") or name(driver)


def _pipeline(driver: Driver) -> str | None:
    """The pipeline that is named, or whose resource or SKU is."""
    return (driver.context if {"resource", "sku"} & driver.slice.keys() else driver.slice).get("pipeline")


def _what(driver: Driver) -> str:
    named = driver.slice
    service = named.get("service")
    if resource := named.get("resource"):
        kind = [driver.context.get("service"), named.get("sku"), _noun(resource, driver)]
        return " ".join(filter(None, [*kind, f"“{_resource(resource)}”"]))
    if sku := named.get("sku"):
        service = service or driver.context.get("service")
        service = sku if not service or sku.lower().startswith(service.lower()) else f"{service} {sku}"
    category = driver.context.get("category")
    if category in CATEGORIES:
        if service and re.search(rf"(?i)\b{category}(e?s)?\b", service):  # The bill's own name for it, such as "Tax".
            return service
        return CATEGORIES[category] + (f" on {service}" if service else "")
    return " ".join(filter(None, [service, named.get("category")]))


def _account(account: str) -> str:
    """Its name, where the ledger has "name (id)"."""
    return re.sub(r" \([^()]*\)$", "", account)


def _resource(resource: str) -> str:
    """The last part of an ARN or a path, by which its owner knows it.

    >>> _resource("arn:aws:s3:::logs"), _resource("/subscriptions/1/virtualmachines/web-1"), _resource("i-0abc")
    ('logs', 'web-1', 'i-0abc')
    """
    is_path = resource.startswith(("arn:", "/"))
    return words.shortened(re.split("[:/]", resource.rstrip(":/"))[-1] if is_path else resource, LONGEST_RESOURCE)


def _noun(resource: str, driver: Driver) -> str:
    if resource.startswith("arn:aws:s3") or re.search(r"S3\b|Simple Storage", driver.context.get("service") or ""):
        return "bucket"
    return "instance" if re.fullmatch(r"(.*/)?i-[0-9a-f]+", resource) else "resource"


def movement(driver: Driver, written: Callable[[Decimal], str]) -> str:
    """What happened, to follow the driver's name. `written` formats an amount."""
    amount = written(abs(driver.change))
    if driver.is_new:
        return f"appeared, at {written(driver.change)}"
    if driver.is_gone and driver.change < 0:
        return f"disappeared, a fall of {amount}"
    return f"{'rose' if driver.change > 0 else 'fell'} by {amount}"


def detail(driver: Driver, scope: Scope) -> str:
    """How much and since when, usage or price, in which resources, and whose it is."""
    sentences = [_course(driver, scope), _day_count(driver, scope)]
    if driver.effect and not (driver.effect.kind == "usage" and driver.is_switched):
        sentences.append(_effect(driver.effect))
    sentences += [_resources(driver), _whose(driver.teams)]
    if others := [name(other) for other in driver.apart_from]:
        sentences.append(f"This leaves out {words.listed(others) if len(others) < 3 else 'the other causes in it'}.")
    return " ".join(filter(None, sentences))


def _course(driver: Driver, scope: Scope) -> str:
    money, onset = Money.of(scope), driver.onset
    previous, current = money.rough(driver.previous), money.rough(driver.current)
    text = f"It went from {previous} to {current}"
    if not onset:
        if driver.is_new or driver.is_gone:
            return "It is new." if driver.is_new else f"It cost {previous} {scope.against.during}, and is gone."
        return f"{text}."
    first = words.day(onset.first_day, year=onset.first_day.year != scope.period.last_day.year)
    if onset.last_day:
        days = f"on {first}" if onset.last_day == onset.first_day else f"from {first} to {words.day(onset.last_day)}"
        if driver.is_switched:
            return (
                f"It was charged only {days}." if driver.is_new or driver.is_gone else f"{text}, and ran only {days}."
            )
        if (onset.last_day - onset.first_day).days < 7:
            return f"{text}, because of a {'spike' if onset.is_dearer else 'dip'} {days}."
        return f"{text}, because it cost {'more' if onset.is_dearer else 'less'} than usual {days}."
    if onset.shape == "ramp":
        return f"{text}, and has been {'climbing' if onset.is_dearer else 'falling'} since {first}."
    before, after = driver.daily_levels
    if not before:
        return f"It began on {first}, and costs {money.rough(after)} a day."
    if not after:
        return f"It stopped on {first}, and had cost {money.rough(before)} a day."
    return f"Since {first} it has cost {money.rough(after)} a day instead of {money.rough(before)}."


def _day_count(driver: Driver, scope: Scope) -> str:
    if not driver.day_count:
        return ""
    expected = Money.of(scope).rough(driver.previous + driver.day_count)
    return f"At its earlier rate it would have cost {expected}."


def _effect(effect: Effect) -> str:
    usage = f"Usage {'rose' if effect.is_more_used else 'fell'}"
    prices = f"{'rose' if effect.price_growth > 0 else 'fell'} by {words.percent(abs(effect.price_growth))}"
    if effect.kind == "usage and price":
        return f"{usage}, and prices {prices}."
    return (
        f"{usage}, at much the same prices." if effect.kind == "usage" else f"Prices {prices}, on much the same usage."
    )


def _resources(driver: Driver) -> str:
    found = driver.resources
    if not found or "resource" in driver.slice:
        return ""
    noun = _noun(found.largest, driver)
    largest, extent = _resource(found.largest), "The change" if found.share >= NEARLY_ALL else "Most of the change"
    if found.count == 1:
        return f"{extent} is in one {noun}, “{largest}”."
    where = f"{extent} is in {words.count(found.count, noun)}"
    return f"{where}, led by “{largest}”." if found.largest_share >= 0.2 else f"{where}."


def _whose(teams: tuple[str | None, ...]) -> str:
    named = [team for team in teams if team]
    if not named:
        return "It has no owner." if teams else ""
    if len(teams) == 1:
        return f"It belongs to {named[0]}."
    if len(named) == 1:
        return f"Part of it belongs to {named[0]}, and the rest has no owner."
    sharers = words.listed(named) if len(named) <= 3 else f"{len(named):,} teams"
    return f"It is shared by {sharers}{', and part has no owner' if None in teams else ''}."
