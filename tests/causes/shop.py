"""A table of orders, and a report that is copied from it."""

from ground.catalog.catalog import client_of

COPY = "COPY (SELECT id, code AS reference FROM 'orders.csv') TO 'report.csv'"


def orders(day=0, odd=None, scale=1):
    rows = [
        [n, f"AB-{1000 + 200 * day + n}", round((20.5 + (n * 7 + day) % 50) * scale, 2)]
        for n in range(200)
    ]
    rows[7][1] = odd or rows[7][1]
    return "id,code,amount\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def deliver(catalog, team, text):
    if not (team.lake / "report.sql").exists():
        team.write("report.sql", COPY)
    team.write("orders.csv", text)
    team.run("report.sql", "report.csv")
    return catalog.crawl(team.lake)


def transact(catalog, plan):
    return client_of(catalog).connection.own_context().transact(plan)


def places(cause):
    return [(effect.dataset.removeprefix("lake/"), effect.kind) for effect in cause.effects]


def heard(catalog):
    return [[(alert.kind, alert.cause) for alert in digest.alerts] for digest in catalog.alerts()]
