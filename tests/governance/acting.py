"""A local catalog as someone other than its admin."""

from dataclasses import replace

from ground.catalog.catalog import Catalog
from ground.model.access import Caller


def acting(catalog, name, role="reader"):
    return Catalog(replace(catalog.connection, caller=Caller(name, role)))
