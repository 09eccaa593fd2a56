"""A caller's alerts as an Atom feed."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, tostring

from ground.model.alerts import Digest

CONTENT_TYPE = "application/atom+xml"
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def render_feed(url: str, subscriber: str, digests: Sequence[Digest]) -> bytes:
    """An entry for each digest, newest first. All content is plain text."""
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = digests[0].time if digests else datetime.now(UTC)
    id = uuid5(NAMESPACE_URL, f"{url}#{subscriber}").urn
    _add(feed, id=id, title=f"Ground: alerts for {subscriber}", updated=updated.isoformat())
    _add(SubElement(feed, "author"), name="Ground")
    SubElement(feed, "link", rel="self", href=url)
    for digest in digests:
        _add(
            SubElement(feed, "entry"),
            id=f"urn:uuid:{digest.id}",
            title=digest.title,
            updated=digest.time.isoformat(),
            content=digest.text,
        )
    document: bytes = tostring(feed, "utf-8", xml_declaration=True)
    return document


def _add(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = _NOT_IN_XML.sub("", text)
