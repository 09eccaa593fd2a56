"""A local catalog as someone other than its admin."""

from dataclasses import replace

from ground.catalog.catalog import Catalog, client_of
from ground.model.access import Caller


def acting(catalog, name, role="reader"):
    return Catalog(replace(client_of(catalog).connection, caller=Caller(name, role)))
