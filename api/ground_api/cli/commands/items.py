"""The metamodel: any item, and any version."""

from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

import click

from ground_api.cli.commands.browse import tag_list
from ground_api.cli.commands.history import version_lines
from ground_api.cli.common import TAG, as_of_option, catalog, limit_option, main, prints, tag_option
from ground_api.text import bold, cell, counted, dim, more, safe, table

if TYPE_CHECKING:
    from ground.catalog.metamodel.traversal import Closure, Neighbour
    from ground.model.graph import Item, Version
    from ground.model.writes import Written

KINDS = ("node", "edge", "graph", "structure", "lineage_edge", "lineage_graph")

kind_option = click.option(
    "--kind", type=click.Choice(KINDS), default="node", show_default=True, help="Of the item."
)
over_option = click.option(
    "--over",
    type=click.Choice(["edge", "lineage_edge"]),
    default="edge",
    show_default=True,
    help="The kind of edge to follow.",
)
type_option = click.option("--type", help="Follow only the edges of this type.")
DIRECTIONS = click.Choice(["out", "in", "both"])


@main.group("item")
def group() -> None:
    """Create, version and read nodes, edges, graphs, structures and lineage of your own."""


def _items(items: list["Item"]) -> Iterator[str]:
    rows = ((i.id, i.key, i.type, i.source, i.target, i.heads) for i in items)
    yield from table(("id", "key", "type", "source", "target", "heads"), rows)
    yield from more(items)


def _version(version: "Version") -> Iterator[str]:
    yield f"{bold(version.id)}  {cell(version.time)}  {safe(version.author)}"
    spans = {"source": version.source, "target": version.target}
    facts = {
        "removed": version.removed,
        "parents": version.parents,
        "structure": version.structure,
        "reference": version.reference and version.reference.uri,
        **{end: span and f"{span.first} to {span.last or 'now'}" for end, span in spans.items()},
        "members": version.members,
    }
    yield from (f"  {dim(name)} {cell(value)}" for name, value in facts.items() if value)
    yield from (f"  {safe(tag)}" for tag in tag_list(version.tags))


@group.command()
@click.argument("key")
@kind_option
@click.option("--type", help="What it stands for, such as model, principal or workflow.")
@click.option("--source", help="The item at an edge's start.")
@click.option("--target", help="The item at an edge's end.")
@prints(lambda item: [item.id])
def create(**arguments: Any) -> "Item":
    """Create an item, and print its id."""
    return catalog().create_item(**arguments)


@group.command()
@click.argument("item")
@kind_option
@tag_option
@click.option(
    "--parent", "parents", multiple=True, help="The version that it follows. [default: the head]"
)
@click.option("--fork", is_flag=True, help="Allow a parent that is not a head.")
@click.option("--structure", help="A structure, or a version of one, that the tags must obey.")
@click.option("--reference", metavar="URI", help="Where an external item lives.")
@click.option("--parameter", "parameters", type=TAG, multiple=True, help="Of the reference.")
@click.option("--source", help="The first version that an edge covers at its start.")
@click.option("--source-until", help="The last one.")
@click.option("--target", help="The first version that an edge covers at its end.")
@click.option("--target-until", help="The last one.")
@click.option("--member", "members", multiple=True, help="An edge of a graph, or its version.")
@prints(lambda version: [version.id])
def add(tags: Any, reference: str | None, parameters: Any, **rest: Any) -> "Version":
    """Add a version with just these tags, and print its id."""
    from ground.model.graph import Reference

    requested = {key: str(value) for key, value in parameters}
    arguments = {name: value for name, value in rest.items() if value != ()}
    where = Reference(reference, requested) if reference else None
    return catalog().add_version(tags=dict(tags), reference=where, **arguments)


@group.command()
@click.argument("item")
@kind_option
@as_of_option
@prints(lambda item: _items([item]))
def get(**arguments: Any) -> "Item":
    """Show an item, by its id or key."""
    return catalog().item(**arguments)


@group.command("list")
@kind_option
@click.option("--type", help="Only those of this type.")
@click.option("--removed", is_flag=True, help="Include those that are removed.")
@as_of_option
@limit_option()
@click.option("--cursor", help="Where an earlier call left off.")
@prints(_items)
def list_items(**arguments: Any) -> list["Item"]:
    """List the items of a kind."""
    return catalog().items(**arguments)


@group.command()
@click.argument("item")
@kind_option
@as_of_option
@prints(lambda versions: (line for version in versions for line in _version(version)))
def heads(**arguments: Any) -> list["Version"]:
    """Show an item's newest version, or each of them if it has forked."""
    return catalog().heads(**arguments)


@group.command()
@click.argument("item")
@kind_option
@as_of_option
@limit_option()
@prints(version_lines)
def versions(**arguments: Any) -> list["Version"]:
    """List an item's whole history."""
    return catalog().versions(**arguments)


@group.command()
@click.argument("id")
@prints(_version)
def version(id: str) -> "Version":
    """Show one version."""
    return catalog().version(id)


@group.command()
@click.argument("item")
@kind_option
@prints(lambda version: [version.id])
def remove(**arguments: Any) -> "Version":
    """Mark an item removed. Its history stays."""
    return catalog().remove_item(**arguments)


def _neighbours(found: list["Neighbour"]) -> Iterator[str]:
    ways = {True: "out", False: "in"}
    rows = ((n.item.key, ways[n.edge.target == n.item.id], n.edge.key, n.edge.type) for n in found)
    return table(("item", "way", "edge", "type"), rows)


@group.command()
@click.argument("item")
@kind_option
@click.option(
    "--direction", type=DIRECTIONS, default="both", show_default=True, help="Of the edges."
)
@over_option
@type_option
@click.option("--version", help="Only by the edges that cover this version.")
@as_of_option
@prints(_neighbours)
def neighbours(**arguments: Any) -> list["Neighbour"]:
    """List the items that are one edge away."""
    return catalog().neighbours(**arguments)


def _closure(found: "Closure") -> Iterator[str]:
    yield from table(
        ("depth", "key", "type"), ((r.depth, r.item.key, r.item.type) for r in found.items)
    )
    yield from more(found)


@group.command()
@click.argument("item")
@kind_option
@click.option(
    "--direction", type=DIRECTIONS, default="out", show_default=True, help="Of the edges."
)
@over_option
@type_option
@click.option("--depth", type=int, help="How many steps to take. [default: all]")
@as_of_option
@limit_option(10_000)
@prints(_closure)
def closure(**arguments: Any) -> "Closure":
    """List all that an item reaches."""
    return catalog().closure(**arguments)


def _written(written: "Written") -> list[str]:
    items, versions = counted(len(written.items), "item"), counted(len(written.versions), "version")
    return [f"Wrote {items} and {versions}."]


@group.command()
@click.argument("file", type=click.File("rb"))
@prints(_written)
def batch(file: IO[bytes]) -> "Written":
    """Commit the "items" and "versions" in a JSON file: all of them, or none."""
    from ground.model.codec import parse

    requested = parse(file.read(), dict[str, Any], what=file.name)
    if unknown := requested.keys() - {"items", "versions"}:
        raise click.ClickException(f'A batch has "items" and "versions", not {safe(min(unknown))}.')
    return catalog().batch(**requested)
