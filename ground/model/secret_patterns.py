"""What secrets and personal data look like: regular expressions that ignore spaces and case."""

# Every password pattern contains one of these, so a much faster search for them comes first.
HINTS = (
    *("pass", "pw", "secret", "token", "credentials", "key", "identified"),
    *("auth", "login", "bearer", "sig", "mysql", "curl", "jdbc", "connect", "ftp"),
)

# Names of secrets. Those in _PLAIN count even in a sentence; "token" and the like do not.
_PLAIN = r"(?: pass(?:word|wd|phrase|code) | pwd | (?:secret|access|account|private|api)[ _.-]?key)"
_NAME = rf"""(?: {_PLAIN} | secret | token | credentials | (?<![a-z])pw | (?<=_)pass
    | (?-i:(?<=[a-z])Pass) ) (?: _?(?:prod|dev|test|base|new|old|hash|\d) )?"""
_QUOTE = r"""\\?["']"""  # one that is inside a string may be escaped
_BARE = r"""(?P<secret> (?: \{[^}\n]{0,200}\} | [^\s;&'"\\{}] )+ )"""  # braces may hold anything

# What comes before a quoted secret.
PREFIX = rf"""(?:
      {_NAME} (?: {_QUOTE}\]? | \s*:\s?str )? \s* (?: ==? | => | :=? | <> | != ) \s*
        (?: (?:md5|sha\d*|crypt|password)? \( \s* )?
    | {_NAME} \s+
    | password \s+ for \s [^=\n]{{1,80}} = \s*
    | identified \s+ (?: with \s+ \w+ \s+ )? by \s+
    | (?: option | config | set\w{{0,9}} | get | getenv ) \(
        {_QUOTE} [\w.-]{{0,80}} {_NAME} {_QUOTE} , \s*
    | (?: auth \s?=\s? | BasicAuth | \.login ) \( [^,()\n]{{1,80}} , \s*
    | -- [\w-]{{0,40}} {_NAME} {_QUOTE} (?: [^()] | \( [^()]* \) ){{0,240}}? default \s*=\s*
    | (?: connect | \b FTP (?:_TLS)? ) \( (?: [^,()=]{{1,80}} , ){{1,2}} \s*
    | account \. key \. [\w.-]{{1,100}} {_QUOTE} \]? \s* [,=:] \s*
    | (?: key | name ) {_QUOTE}? \s*[:=]\s* {_QUOTE} [\w.-]{{0,40}} {_NAME} {_QUOTE} \s*,\s*
        {_QUOTE}? value {_QUOTE}? \s*[:=]\s*
    ) [bfnru]?"""

# Each has a group named `secret`. These are safe to apply to any text, code included.
ANYWHERE = (
    rf"(?: [?&;] \w{{0,40}} (?: {_NAME} | signature | sig ) | x-amz-signature ) = {_BARE}",
    rf"(?: \b pgpassword | \b export \s \w{{0,40}} {_NAME} ) = (?! [\w.]+ [(\[] ) {_BARE}",
    rf"\b identified \s+ by \s+ (?! password \b | [bfnru]? {_QUOTE} ) {_BARE}",
    rf"-- [\w-]{{0,20}} {_NAME} [ =] {_BARE}",
    rf"\b mysql\w{{0,9}} [ ] (?: .{{0,200}}? [ ] )? (?-i:-p) {_BARE}",
    rf"\b curl [ ] .{{0,200}}? (?: -u | --user ) [ ] [^\s:]{{1,80}} : {_BARE}",
    rf"\b jdbc:oracle: \w+ : \w+ / {_BARE} (?=@)",
    r"PRIVATE [ ] KEY----- (?P<secret> (?: [\w\s+/=] | \\n ){40,} ) (?=-----END)",
)
# These would match ordinary code, so in code they apply only to comments and strings.
IN_PROSE = (
    rf"{PREFIX} (?P<quote>{_QUOTE}) (?P<secret> (?: '' | \\. | [^\n\\] )+? ) (?P=quote) (?!')",
    rf"{_NAME} = (?!=) {_BARE}",
    rf"(?: {_PLAIN} | (?<=_){_NAME} ) (?: [ ]?: | [ ]= | [ ]is[ :] ) [ ]* {_BARE}",
    rf"< \w{{0,40}} {_NAME} > (?P<secret> [^<\n]+ )",
    rf"authorization: [ ]* (?: basic | token | bearer ) [ ] {_BARE}",
    rf"(?-i:Bearer) [ ] (?= \S{{0,40}} \d ) {_BARE}",
)
# Oracle's `user/password@database`, but not `actions/checkout@v4` or `img/logo@2x.png`.
LOGIN = r"""(?<![\w/:.@-]) [a-z]\w{0,30} / (?P<secret> [^\s/@'"\\]{1,80} ) @
    (?! (?: v\d | \dx | \d+ (?:\.\d+){0,2} (?![\w.]) | (?:main|master|latest|sha256|[\da-f]{40}) \b
        | [\w.-]{1,80} \. (?:csv|json|parquet|txt|xlsx|png|jpg|svg) \b ) ) (?= [\w/(] )"""
# In a person's own words, what follows "password is" or "password:" may just describe one.
DESCRIPTIVE = r"(?: \b is [ :]+ [a-z]+ [.,]? | : [ ]* [a-z]+ ,? (?= [ ][a-z] ) ) (?!\S)"
# The rows of an INSERT that names a column of secrets.
SECRET_ROWS = rf"{_NAME} \b [^()]{{0,2000}} \) \s* values \s* \( (?: '[^']*' | [^;'] )*+"

# Keys and tokens that have a recognisable format.
KEY = r"""(?-i: A[KS]IA [A-Z0-9]{16} | gh[pousr]_ \w{36,} | xox[abps]- [\w-]{10,} | sk_live_ \w{16,}
    | (?<![\w-]) sk- (?= [a-z-]{0,60} [A-Z\d] ) [\w-]{20,} | (?<=hooks\.slack\.com/) [\w/]{20,}
    | (?<![\w+/-]) [A-Za-z\d+/]{86} == | ya29\. [\w.-]{20,} | GOCSPX- [\w-]{20,}
    | eyJ [\w-]{10,500} \.eyJ [\w-]{10,} \. [\w-]* | ground_ (?=[\w-]{0,42}[A-Z]) [\w-]{43} )"""

# Random enough to be a key in some vendor's format.
RANDOM_TEXT = r"""(?<![\w-]) (?= [\w-]{22} ) (?= [\w-]{0,200}? \d ) (?= [\w-]{0,200}? [a-z] )
    (?= [\w-]{0,200}? [A-Z] ) [\w-]+"""

_LETTER = r"(?: [^\W\d_] | [\u0900-\u0e7f] )"  # with the vowel signs of Indic scripts and Thai
DOMAIN = rf"""(?: @ | %40 ) (?! [\w.-]{{0,80}} \. (?: png | jpe?g | gif | svg | webp | pdf ) \b )
    (?: [\w\u0900-\u0e7f-]{{1,63}} \. ){{1,9}} (?: xn-- [a-z\d-]+ | {_LETTER}{{2,}} )"""
ADDRESS = rf"""(?: (?<=\\[nrt]) | (?<![\w.+%\\-]) )
    (?: [\w.+%-]{{0,64}} \b [od]' )? [\w.+%-]{{1,64}} {DOMAIN}"""
ADDRESS_IN_CODE = rf"(?<! (?:from|join)[ ] ) {ADDRESS}"  # and not Oracle's `table@link`
# Sixteen digits or, from the issuers whose numbers start with 3, fourteen or fifteen.
CARD = r"""[2-6] (?<![^\W_].) (?<!\d\..) \d{3} ([ .-]?)
    (?: \d{4} \1 \d{4} \1 \d{4} | (?: (?<=3\d{3}) | (?<=3\d{3}.) ) \d{6} \1 \d{4,5} ) (?![^\W_])"""
IBAN = r"\b [A-Z]{2} \d\d (?: [A-Z\d]{11,30} | (?: [ ] [A-Z\d]{4} ){2,7} (?: [ ] \d{1,3} )? ) \b"
PHONE = r"""[+(\d] (?<! [\w+.,:/-] . ) [\d(] (?: [ .)(-]{0,2} \d ){5,15} (?! \w | [.,:/-] \d )"""
NORTH_AMERICAN_PHONE = r"""(?: \+?1 [ .-]? )?
    (?: \( \d{3} \) [ ]? \d{3} [ .-] | [2-9]\d\d ([.-]) \d{3} \1 | [2-9]\d\d [ ] \d{3} - ) \d{4}"""
# A country code or a trunk prefix, and neither a decimal number nor a date.
PHONE_START = r"(?! \+?\d+ \. \d+ $ | \d\d? [ .-] \d\d? [ .-] \d{4} ) (?: \+ [1-9] | \(? 0 \d )"
BEFORE_PHONE = r"""(?i) \b (?: (?:tele)?phone | tel | mobile | fax | whatsapp | call | ring )
    (?: [ ] (?: me | him | her | us | back | on | at | is | no | number ) ){0,3} [ :.\#]{1,3} \Z"""

# A comment or a string. A short string ends with its line, so an unmatched quote affects one line.
SQL_PIECE = r"""(?P<comment> --.* | /\* [\s\S]*? (?= \*/ | \Z ) )
    | (?P<quote> ['"] | (?<=password[ ]) \$\$ )
      (?P<text> (?: \\. | (?P=quote){2} | (?!(?P=quote)) . )*+ ) (?P=quote)"""
PYTHON_PIECE = r"""(?P<comment> \#.* | (?m:^) [ ]* (?: ! | %env ) .* )
    | (?P<quote> (?P<long> '{3} | "{3} ) | ['"] )
      (?P<text> (?: \\[\s\S] | (?!(?P=quote)) (?(long) [\s\S] | . ) )*+ ) (?P=quote)"""
QUERY = r"\b (?: select | update | insert | delete | merge | create | alter ) \s"
