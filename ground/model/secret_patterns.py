"""What secrets and personal data look like: regular expressions that ignore spaces and case."""

# Every password pattern contains one of these, so a much faster search for them comes first.
HINTS = (
    *("pass", "pw", "secret", "token", "credentials", "key", "identified"),
    *("auth", "login", "bearer", "sig", "mysql", "curl", "jdbc"),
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
# The rows of an INSERT that names a column of secrets.
SECRET_ROWS = rf"{_NAME} \b [^()]{{0,2000}} \) \s* values \s* \( (?: '[^']*' | [^;'] )*+"

# Keys and tokens that have a recognisable format.
KEY = r"""(?-i: A[KS]IA [A-Z0-9]{16} | gh[pousr]_ \w{36,} | xox[abps]- [\w-]{10,} | sk_live_ \w{16,}
    | eyJ [\w-]{10,500} \.eyJ [\w-]{10,} \. [\w-]* | ground_ (?=[\w-]{0,42}[A-Z]) [\w-]{43} )"""

DOMAIN = r"(?: @ | %40 ) (?: [\w-]{1,63} \. ){1,9} [a-z]{2,}"
ADDRESS = rf"""(?: (?<=\\[nrt]) | (?<![\w.+%\\-]) )
    (?: [\w.+%-]{{0,64}} \b [od]' )? [\w.+%-]{{1,64}} {DOMAIN}"""
ADDRESS_IN_CODE = rf"(?<! (?:from|join)[ ] ) {ADDRESS}"  # and not Oracle's `table@link`
# Sixteen digits or, from the issuers whose numbers start with 3, fourteen or fifteen.
CARD = r"""[2-6] (?<![^\W_].) (?<!\d\..) \d{3} ([ .-]?)
    (?: \d{4} \1 \d{4} \1 \d{4} | (?: (?<=3\d{3}) | (?<=3\d{3}.) ) \d{6} \1 \d{4,5} ) (?![^\W_])"""

# A comment or a string. A short string ends with its line, so an unmatched quote affects one line.
SQL_PIECE = r"""(?P<comment> --.* | /\* [\s\S]*? (?= \*/ | \Z ) )
    | (?P<quote> ['"] | (?<=password[ ]) \$\$ )
      (?P<text> (?: \\. | (?P=quote){2} | (?!(?P=quote)) . )*+ ) (?P=quote)"""
PYTHON_PIECE = r"""(?P<comment> \#.* | (?m:^) [ ]* (?: ! | %env ) .* )
    | (?P<quote> (?P<long> '{3} | "{3} ) | ['"] )
      (?P<text> (?: \\[\s\S] | (?!(?P=quote)) (?(long) [\s\S] | . ) )*+ ) (?P=quote)"""
QUERY = r"\b (?: select | update | insert | delete | merge | create | alter ) \s"
