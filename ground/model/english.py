"""What search knows of English: filler words, abbreviations, and the words that hint at others."""


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These say nothing of what a question is about.
FILLER_WORDS = _words("""
    a about above across after all along also am among an and another any anyone are as at be been
    before being belong belongs below between both but by calculate called can compute contain
    containing contains corresponding could d did different display distinct do does doing done
    during each either else ever every exactly fewer fewest find for from get give given got greater
    had has have having he her here him his how i identify if in include including indicate into is
    it its just know least less let like list ll look looking m many me mention more most much my
    need neither no nor not of off on once one only onto or other others our out over per please
    provide re respective respectively return s same see she should show shown so some such t tell
    than that the their them then there these they this those three through times to together too
    two under until up upon us ve very via want was we were what when where whether which while who
    whom whose why will with within without would you your
""")

# These usually say what to compute or how to sort it, and only sometimes name a column.
COMPUTING_WORDS = _words("""
    alphabetical alphabetically amount ascending average best biggest bottom common count data
    dataset descending difference first frequent greatest high higher highest id ids info
    information large larger largest last low lower lowest maximum mean median minimum name named
    names number numbers ordered percent percentage proportion ratio smaller smallest sort sorted
    sum table top total unique value
""")

ABBREVIATIONS = _pairs("""
    abbr:abbreviation abbrev:abbreviation acc:account acct:account addr:address adj:adjustment
    amt:amount apt:apartment arr:arrival attr:attribute auth:author avg:average bal:balance
    cat:category ccy:currency cd:code cfg:configuration chg:change cmp:campaign cnt:count
    cntry:country config:configuration crs:course ctry:country curr:currency cust:customer
    del:delivery dep:departure dept:department desc:description descr:description dest:destination
    diff:difference disc:discount dist:distance div:division dob:birth doc:document dst:destination
    dt:date dur:duration emp:employee evt:event exp:expense freq:frequency grp:group hist:history
    hr:hour hrs:hours img:image info:information inv:invoice lang:language lat:latitude len:length
    lng:longitude loc:location lon:longitude lvl:level max:maximum mfg:manufacturing
    mfr:manufacturer mgr:manager min:minimum mkt:market msg:message mth:month nbr:number nm:name
    no:number nr:number num:number ord:order org:organization orig:origin pct:percent perc:percent
    pmt:payment pop:population pos:position prd:product prev:previous prod:product prof:professor
    pts:points pymt:payment qtr:quarter qty:quantity rcpt:receipt ref:reference req:request
    rev:revenue seq:sequence sess:session shp:shipment src:source stat:statistic std:standard
    stu:student subs:subscription supp:supplier tel:telephone temp:temperature tot:total
    trans:transaction trx:transaction ts:timestamp tx:transaction txn:transaction usr:user val:value
    ver:version vol:volume whs:warehouse wk:week wt:weight yr:year
""")

# Plurals and other forms that a stemmer does not bring together.
IRREGULAR_FORMS = _pairs("""
    born:birth bought:buy built:build children:child died:death held:hold men:man paid:pay
    people:person sent:send sold:sale spent:spend spoken:speak taught:teach women:woman won:win
    written:write wrote:write
""")

# A question with one of the first words is often answered by a column with one of the second.
HINTS = {
    word: tuple(columns.split())
    for words, columns in {
        "old older oldest young younger youngest": "age birth birthday",
        "tall taller tallest": "height",
        "heavy heavier heaviest lighter lightest": "weight",
        "longer longest shorter shortest": "length duration",
        "cheap cheaper cheapest expensive": "price cost",
        "fast faster fastest slow slower slowest": "speed",
        "male males female females men women": "gender sex",
        "earliest latest newest recent recently": "date year",
        "born": "birthday",
    }.items()
    for word in words.split()
}

# The last word of a column that identifies something.
KEY_WORDS = ("id", "key", "code", "no", "num", "number", "sk", "uuid")
# These are often written with no break before them, as in `playerid`.
JOINED_ENDINGS = (
    *("id", "key", "code", "name", "date", "type", "time", "year", "price", "status"),
    *("amount", "data", "detail", "info", "item", "number"),
)
