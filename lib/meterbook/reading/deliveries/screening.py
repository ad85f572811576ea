"""What the deliveries' daily sums show of their sharing spend, before any is read line by line."""

from collections.abc import Sequence
from datetime import date

from meterbook.database import Database, Table
from meterbook.reading.deliveries.delivery import Delivery
from meterbook.reading.deliveries.spend import LABELS, each_day, names_in

# With this many expected matches, the chance that a repeated delivery shows none is two in a billion.
CONVINCING_MATCHES = 20
# How far a restatement, such as a negotiated discount, is taken to move an amount.
RESTATED_SHARE = 0.25


def reductions_of(deliveries: Sequence[Delivery]) -> str:
    """SQL for the deliveries' reductions, each under its position as `number`."""
    names = names_in(deliveries[0].source)
    return " UNION ALL ".join(
        f"""SELECT {number} AS number, day, last_day, category, {names["account"]} AS account,
            lower(service) AS service, hash(account, service, sku, category, tags) AS labels,
            hash(service, sku, category) AS item, {names["tags"]} AS tags, invoice_state, resource_sample,
            line_sample, line_count, billed
            FROM (SELECT day, last_day, {", ".join(LABELS)}, tags, min(resource_sample) AS resource_sample,
                      min(line_sample) AS line_sample, sum(line_count) AS line_count, sum(billed) AS billed
                  FROM {delivery.summed} line
                  GROUP BY day, last_day, {", ".join(LABELS)}, tags, matches, line.billed < 0)"""
        for number, delivery in enumerate(deliveries)
    )


def renamed(db: Database, reductions: Table, deliveries: Sequence[Delivery]) -> list[tuple[Delivery, Delivery, date]]:
    """Pairs in which most of one's money on their common days seems to be the other's, under other names."""
    pairs = db.rows(f"""
        WITH days AS (SELECT number, day, sum(abs(billed)) AS money FROM {reductions} GROUP BY ALL),
        twins AS (SELECT first, second, day, max(money) AS money
                  FROM (({_same_amounts(reductions)}) UNION ALL ({_retagged(reductions)})) GROUP BY ALL)
        SELECT first, second, min(day) FROM (SELECT DISTINCT first, second FROM twins) JOIN days a ON a.number = first
            JOIN (SELECT number AS second, day, money AS other FROM days) USING (second, day)
            LEFT JOIN twins USING (first, second, day)
        GROUP BY first, second HAVING 2 * sum(twins.money) > least(sum(a.money), sum(other))""")
    return [(deliveries[first], deliveries[second], day) for first, second, day in pairs]


def _same_amounts(reductions: Table) -> str:
    """SQL for each pair's daily money that agrees to the cent: a resource's under another account or service, or a
    service's, where no resource is named, under other tags."""
    sums = f"""SELECT number, day, resource_sample, CASE WHEN resource_sample IS NULL THEN (account, item) END AS whose,
        sum(billed) AS billed, bit_xor(DISTINCT labels) AS labels FROM {reductions} GROUP BY ALL"""
    return f"""SELECT first, second, day, sum(abs(billed)) AS money FROM (
        SELECT min(number) AS first, max(number) AS second, day, billed FROM ({sums}) WHERE billed <> 0
        GROUP BY day, resource_sample, whose, billed HAVING min(labels) <> max(labels)) GROUP BY ALL"""


def _retagged(reductions: Table) -> str:
    """SQL for the daily money of pairs with no resources and no line tagged alike, which could be restated: one
    account's service at a similar amount, under the same tags and further ones, or before and after the month closed.

    Plain costs that name no pipeline have nothing but their team to go by.
    """
    return f"""WITH tagged AS (FROM {reductions} WHERE resource_sample IS NULL AND tags IS NOT NULL
                               AND account IS DISTINCT FROM ''),
        cells AS (SELECT number, day, hash(account, item) AS cell, abs(sum(billed)) AS money,
                      flatten(list(string_split(tags, ','))) AS pairs, min(invoice_state) AS state
                  FROM tagged GROUP BY ALL),
        used AS (SELECT number, list(DISTINCT hash(tags)) AS tags FROM tagged GROUP BY number),
        apart AS (SELECT a.number AS first, b.number AS second
                  FROM used a JOIN used b ON a.number < b.number AND NOT list_has_any(a.tags, b.tags))
        SELECT first, second, a.day, sum(least(a.money, b.money)) AS money
        FROM apart JOIN cells a ON a.number = first
            JOIN cells b ON b.number = second AND a.day = b.day AND a.cell = b.cell
        WHERE abs(a.money - b.money) <= {RESTATED_SHARE} * greatest(a.money, b.money)
            OR list_has_all(a.pairs, b.pairs) OR list_has_all(b.pairs, a.pairs) OR a.state <> b.state
        GROUP BY ALL"""


def suspects(db: Database, reductions: Table, deliveries: Sequence[Delivery]) -> list[Delivery]:
    """The deliveries that their reductions do not clear of sharing spend."""
    counts = "count(account) > 0 AS account, count(service) > 0 AS service, count(resource_sample) > 0 AS resource"
    [(by_account, by_service, name_resources_alike)] = db.rows(f"""
        SELECT bool_and(account), bool_and(service), bool_and(resource) = bool_or(resource)
        FROM (SELECT {counts} FROM {reductions} GROUP BY number)""")
    cell = f"{'account' if by_account else 'NULL'}, {'service' if by_service else 'NULL'}"
    numbers = db.values(f"""SELECT DISTINCT unnest(numbers) FROM (
        SELECT list(DISTINCT number) AS numbers
        FROM (SELECT number, hash({cell}) AS cell, {each_day("day")} AS day FROM {reductions})
        GROUP BY cell, day HAVING len(numbers) > 1) ORDER BY 1""")
    found = [deliveries[number] for number in numbers]
    can_be_sampled = found and name_resources_alike and not any(each.is_stored for each in found)
    return [] if can_be_sampled and _are_parts(db, reductions, numbers) else found


def _are_parts(db: Database, reductions: Table, numbers: Sequence[int]) -> bool:
    """Whether large files clearly hold different lines, which spares reading them again.

    Each row of a reduction samples one of its lines: that with the least hash. Were a file's lines in another too,
    the two samples would match as often as its share of the other's lines.
    """
    [(least_expected, matches)] = db.rows(f"""
        SELECT min(expected), sum(matches) FROM (
            SELECT coalesce(sum(line_count / most) FILTER (is_shared), 0) AS expected,
                count(*) FILTER (matches) AS matches
            FROM (SELECT *, max(line_count) OVER cell AS most,
                      min(number) OVER cell < max(number) OVER cell AS is_shared,
                      min(number) OVER line < max(number) OVER line OR line_sample IS NULL AS matches
                  FROM {reductions} WHERE number IN {list(numbers)}
                  WINDOW cell AS (PARTITION BY day, labels), line AS (PARTITION BY day, labels, line_sample))
            GROUP BY number)""")
    return least_expected >= CONVINCING_MATCHES and not matches
