"""How many splitting tasks are solved from their first three rows. The tasks are model-written.

A task is a template and its fields' kinds. It is solved if all its rows are split exactly. Every
second task was held out while the search was tuned. `--show` prints the misses among the others.
"""

import random
import re
import sys
from collections.abc import Iterator, Sequence

from ground.wrangling.splitting import learn_split

ROWS, EXAMPLES = 25, 3

# In a kind, | parts the choices, <kind> is a value of that kind, and <1-9> a number in that range.
# A range that starts with 0, such as <01-12>, is padded.
KINDS = {
    "first": "Ann|Bob|Carlos|Dmitri|Eve|Fatima|Jean-Luc|Li|Zoë|Olu|Priya|Tom|DeShawn|José",
    "last": "Lee|Smith|O'Neil|McCoy|Nguyen|García|Patel|Brown|Kim|Smith-Jones|Ito|Weber",
    "surname": "<last>|<last>|<last>|van Dyke|de la Cruz",
    "name": "<first> <last>|<first> <last>|<first> <letter>. <last>|<first> <surname>",
    "letter": "A|B|C|D|E|F|G|H|K|M|P|R|T|X",
    "city": "Boston|Reno|New York|San Luis Obispo|St. Paul|Winston-Salem|Austin|Salt Lake City",
    "state": "MA|NV|NY|CA|MN|NC|TX|UT",
    "zip": "<01000-99999>|<01000-99999>|<01000-99999>|<01000-99999>-<0001-9999>",
    "road": "Main|Oak|Martin Luther King|5th|Old Mill|Lake View|Elm|N 42nd|Park",
    "way": "St|Ave|Road|Blvd|Dr.|Lane",
    "street": "<1-9999> <road> <way>|<1-99> <road> <way>|<1-999> <road> <way> Apt <1-40>",
    "country": "Peru|Chad|South Africa|United States|Côte d'Ivoire|Japan|Guinea-Bissau",
    "month": "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec",
    "long_month": "January|February|March|May|June|September|November",
    "weekday": "Mon|Tue|Wed|Thu|Fri|Sat|Sun",
    "date": "<1995-2026>-<01-12>-<01-28>",
    "us_date": "<1-12>/<1-28>/<1995-2026>",
    "time": "<00-23>:<00-59>:<00-59>",
    "clock": "<1-12>:<00-59> AM|<1-12>:<00-59> PM",
    "int": "<0-9>|<10-99>|<100-99999>",
    "number": "<1-999>|<0-99>.<0-9>|<0-9>.<00-99>",
    "signed": "<0-179>.<0000-9999>|-<0-179>.<0000-9999>",
    "amount": "<1-999>.<00-99>|<1-99>,<000-999>.<00-99>|<1-99>.<00-99>",
    "unit": "kg|g|lb|oz|ml|L|mg|fl oz|km/h|m²|°C",
    "ip": "<1-255>.<0-255>.<0-255>.<0-255>",
    "word": "alpha|disk|cache|order|user|queue|login|report|blue|index",
    "host": "<word><1-20>|<word>-<word>.example.com|db<01-12>.<word>.net|localhost",
    "hex": "<0-9>a<10-99>f|ff<10-99>|<1000-9999>|dead|c<100-999>",
    "path": "/|/<word>|/<word>/<word>.html|/api/v<1-3>/<word>?id=<int>|/<word>/<int>/<word>_2.png",
    "level": "INFO|WARN|ERROR|DEBUG|INFO",
    "class": "com.acme.<word>.Main|org.<word>.Pool$Worker|<word>|io.<word>.<word>.Http2Client",
    "message": "Started|Connection to <ip>:<int> failed: timed out|<word> <word> is full"
    "|Took <int> ms (limit <int>)|user=<word> id=<int>, retrying|Cannot open [<path>]"
    "|Done - <int> rows|Shutting down <word>...",
    "title": "Up|The Big Sleep|Alien 3|Mission: Impossible|Good Night, and Good Luck|1917"
    "|Spider-Man|Birdman (or Ignorance)|It's a Gift",
    "product": "Milk|Olive oil|Green tea bags|Vitamin B12|Half-fat butter|7 grain bread|Rice",
    "firm": "Acme|Acme, Inc.|Blue Sky Ltd|AT&T|3M|Johnson & Sons|E-Z Go",
    "quoted": '<word>|"<last>, <first>"|<word> <word>|"<city>, <state>"',
    "email": "<word>@<word>.com|<word>.<word><1-99>@mail.<word>.org|<word>_<word>@<word>.co.uk",
    "agent": "curl/8.<0-9>|Mozilla/5.0 (X11; Linux x86_64) Gecko/<int>|Googlebot/2.1 (+http://g.co)",
    "code": "<letter><letter><100-999>|<letter><10-9999>|<letter><letter><letter>-<1-99>",
    "pad": " |  |    |       ",
}
# Each field is in braces, and is written like a kind.
TASKS = """\
{<ip>} - {-|<word>} [{<01-28>/<month>/2024:<time> +0000}] "{GET|POST} {<path>} HTTP/1.1" {200|404} {<int>|-}
{<ip>} [{<date>}] "{GET|PUT|DELETE} {<path>}" {200|302|500} "{-|http://<host><path>}" "{<agent>}"
{<month>} {<1-28>} {<time>} {<host>} {sshd|cron|kernel-x}[{<int>}]: {<message>}
{<date> <time>,<000-999>} {<level>} [{main|pool-<1-9>-thread-<1-20>|IPC Server <1-9>}] {<class>}: {<message>}
{<date>} {<time>} {<level>}<pad>{<class>} - {<message>}
[{<weekday> <month> <01-28> <time> 2024}] [{error|notice|warn}] {<message>}
{<date>T<time>Z} {<level>} {<message>}
{I|W|E}{<01-12><01-28>} {<time>.<000000-999999>} {<int>} {<word>.go|<word>_<word>.cc}:{<1-999>}] {<message>}
{<date>}|{<level>}|{<word>|}|{<message>}
time={<time>} level={info|warn} msg="{<message>}" took={<number>}ms
{<level>}:{<class>}:{<message>}
{<us_date> <clock>} - {<name>}: {<message>}
{<ip>}:{<int>} -> {<ip>}:{80|443|8080} {TCP|UDP} {ALLOW|DENY}
{<hex>}<pad>{<word>/<word>:latest|<word>:<1-9>.<0-20>}<pad> {Up <1-59> minutes|Exited (<0-2>) <2-9> days ago}
{<street>}, {<city>}, {<state>} {<zip>}
{<1-9999>} {<road> <way>}, {<city>} {<state>} {<zip>}
{<city>} {<state>} {<zip>}
{<name>}, {<street>}, {<city>}, {<country>}
{<1-999>|<1-99><letter>} {<road>} {<way>}
{<road>straße|Am <road>|<road>weg} {<1-200>|<1-30>a}, {<01000-99999>} {<city>}
{<firm>}, {<city>}, {<state>}
{<city>} ({<country>}) {<amount>}
{<street>}; {<city>}; {<zip>|}
{<city>}, {<letter><letter><1-20> <1-9><letter><letter>|<letter><1-9> <1-9><letter><letter>}
{<first>} {<surname>}
{<surname>}, {<first>|<first> <letter>.}
{Mr.|Dr.|Mrs.|Prof.|Ms} {<first>} {<last>}
{<name>} <{<email>}>
{<name>} ({<1900-1960>}-{<1961-2020>|})
{<name>} {<18-99>} {<city>}
{<last>}, {<first>} ({<firm>})
{<name>} {(<200-999>) <200-999>-<0000-9999>|<200-999>-<200-999>-<0000-9999>}
{<first>}{Lee|Smith|Patel|Kim|Weber}{<1-99>}
{<name>} - {Engineer|Vice President, Sales|Co-founder|Head of R&D} - {<firm>}
{<long_month>} {<1-28>}, {<1995-2026>}
{Monday|Friday|Wednesday}, {<1-28>} {<long_month>} {<1995-2026>} {<clock>}
{<1-12>}/{<1-28>}/{<1995-2026>|<00-99>} {<clock>|<time>}
{<1995-2026>}{<01-12>}{<01-28>}_{<00-23>}{<00-59>}
{<1-28>}{st|nd|th} {<long_month>} {<1995-2026>}
{<01-28>}{<month>}{<1995-2026>|<00-99>}
{<date>}T{<time>|<time>.<000-999>}{Z|+<01-12>:00|-<01-12>:30}
{<month> <1-28>} - {<month> <1-28>|<1-28>}, {<1995-2026>}
{<us_date>} to {<us_date>|present}
{Q<1-4>|H<1-2>} {FY<10-26>|<1995-2026>}
{<number>} {<unit>}
{<number>}{<unit>}
{<product>} {<number>}{kg|g|ml|L|oz}
{<1-24>} x {<number>} {<unit>} {<product>}
{$|€|£|US$}{<amount>} per {<unit>}
{<number>}-{<number>} {<unit>}
{<1-9>|<1-3> 1/2|1/4} {cups|tsp|tbsp|lb} {<product>}
{<|>|~|}{<number>} {mg/L|ppm|%}
{<number>} ± {<number>} {<unit>}
{<0-23>}h {<0-59>}m {<number>}s
{<amount>|-<amount>} {USD|EUR} ({<number>|-<number>}%)
{<number>}x{<number>}x{<number>}{cm|mm| in}
{<int>},{<quoted>},{<number>},{<quoted>}
{<quoted>},{<quoted>},{<date>}
{<int>};{<name>|};{<email>|};{<amount>|}
{<code>},{<word>|},{<int>|},{<word>|},{<date>|}
"{<firm>}","{<title>}",{<int>}
{<int>}\t{<title>}\t{<number>|N/A}\t{<country>|}
{<int>}::{<title>} ({<1950-2024>})::{Drama|Comedy/Drama|Sci-Fi}
{<word>}:{x|*}:{<int>}:{<name>|}:{<path>}
{<code>} | {<product>} | {<amount>|-} | {yes|no|}
{<title>}, {<1950-2024>}, {<name>}
({<signed>}, {<signed>})
{<0-89>}°{<0-59>}'{<number>}"{N|S} {<0-179>}°{<0-59>}'{<number>}"{E|W}
{http|https|ftp}://{<host>}{<path>}
{<word>|<word>-<word>|lib<word>2}-{<0-9>.<0-20>.<0-9>|<1-9>.<0-9>}.{tar.gz|zip|whl}
{<word>|<word>_<word>}_{<date>}_v{<1-12>}.{csv|xlsx}
{<code>} {<product>} {<amount>}
{<city>} {<0-9>}-{<0-9>} {<city>}
{<1-250>}. {<title>} ({<1950-2024>}) {<1-9>.<0-9>}
{<last>} et al. ({<1950-2024>}). {<title>}. {<1-99>}({<1-12>}), {<1-400>-<401-900>}
{<word>}={<int>|<word>|<path>|<word> <word>|}
{<country>} {<1-99>,<000-999>,<000-999>|<1-999>,<000-999>} {<number>%|-<number>%}
+{<1-99>} {<10-999>} {<100-999> <1000-9999>|<100000-9999999>}
{<product>} ({<number>} {<unit>}) - ${<amount>}
{<letter><letter>}{<1-9999>} {<letter><letter><letter>}-{<letter><letter><letter>} {<clock>}
"""  # noqa: E501

_PART, _FIELD = re.compile(r"<(\w+)>|<(\d+)-(\d+)>"), re.compile(r"\{(.*?)\}")

Row = tuple[str, list[str]]


def _filled(template: str, draw: random.Random) -> str:
    def value(part: re.Match[str]) -> str:
        kind, low, high = part.groups()
        if kind:
            return _filled(draw.choice(KINDS[kind].split("|")), draw)
        return str(draw.randint(int(low), int(high))).zfill(len(low) * low.startswith("0"))

    return _PART.sub(value, template)


def rows_of(task: str, seed: int) -> Iterator[Row]:
    draw = random.Random(f"{task}{seed}")
    for _ in range(ROWS):
        pieces = _FIELD.split(task)
        pieces[1::2] = [draw.choice(field.split("|")) for field in pieces[1::2]]
        pieces = [_filled(piece, draw) for piece in pieces]
        yield "".join(pieces), pieces[1::2]


def misses(rows: list[Row], more: Sequence[Row] = ()) -> list[tuple[str, list[str] | None]]:
    split = learn_split([*rows[:EXAMPLES], *more])
    return [(text, found) for text, fields in rows if (found := split(text)) != fields]


def asked_for(rows: list[Row]) -> list[Row]:
    """The row that the splitter asks about, if any, with its right fields."""
    doubt = learn_split(rows[:EXAMPLES]).ambiguity(text for text, _ in rows)
    return [row for row in rows if doubt and row[0] == doubt.text][:1]


if __name__ == "__main__":
    for half, name in enumerate(("tuned on", "held out")):
        tasks = [[*rows_of(task, n)] for task in TASKS.splitlines()[half::2] for n in range(3)]
        wrong = [misses(rows) for rows in tasks]
        answers = [asked_for(rows) for rows in tasks]
        needless = sum(bool(more) and not found for more, found in zip(answers, wrong, strict=True))
        print(
            f"{name}: {wrong.count([])} of {len(tasks)} tasks, and "
            f"{[*map(misses, tasks, answers)].count([])} after one question. "
            f"It asked in {sum(map(bool, answers))}, of which {needless} were right already."
        )
        for rows, found in zip(tasks, wrong, strict=True):
            if found and not half and "--show" in sys.argv:
                print(f"  {[text for text, _ in rows[:EXAMPLES]]}\n    {len(found)}: {found[:2]}")
