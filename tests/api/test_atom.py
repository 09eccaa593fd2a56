from datetime import UTC, datetime
from xml.etree.ElementTree import fromstring

from ground.model.alerts import Alert, Digest
from ground_api.rest.atom import render_feed


def test_a_feed_drops_only_the_characters_that_xml_cannot_hold():
    name = "売上\N{IDEOGRAPHIC SPACE}Q1\N{NO-BREAK SPACE}a\N{ZERO WIDTH NON-JOINER}b.csv"
    alert = Alert("removal", f"{name}\x00\x1b\uffff was removed.", ())

    feed = render_feed("http://ground", "ann", [Digest("1", "ann", datetime.now(UTC), (alert,))])

    assert fromstring(feed).findtext("{*}entry/{*}title") == f"{name} was removed."
