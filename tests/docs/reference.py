"""Writes docs/reference from the code: `python -m tests.docs.reference`."""

import inspect
import json
import pkgutil
import re
import tomllib
from collections import Counter
from dataclasses import MISSING, fields
from pathlib import Path

import click
from jinja2 import Environment, FileSystemLoader

import ground
from ground.catalog.catalog import INTERNAL_OPERATIONS, Catalog
from ground.catalog.core.operation import Method
from ground.model import errors
from ground_api.cli import main
from ground_api.cli.common import SECTIONS as CHAPTERS

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "docs" / "reference"
TEMPLATES = Path(__file__).parent / "templates"
NOTICE = "<!-- Written by `python -m tests.docs.reference`. Edit the code, not this page. -->"

SHARED_BY = 3  # an option that this many commands explain alike is explained once, at the top
SERVERS = "ground.storage.cluster.settings"
AUTH, ALERTS = "ground.catalog.auth", "ground.catalog.alerts"
# Each table of the settings, with its type and the page that explains it.
SETTINGS = {
    "sources.NAME": ("ground.model.sources:SourceSettings", "sources.md#named-sources"),
    "analysis.domains.NAME": (
        "ground.structure.settings:DomainSettings",
        "structures.md#your-own-domains",
    ),
    "tasks.NAME": ("ground.model.match:Task", "related.md#your-own-tasks-and-measures"),
    "search": ("ground.catalog.search.semantic:SearchSettings", "search.md#search-by-meaning"),
    "web": ("ground_api.web.pages.account:WebSettings", "web.md#sessions"),
    "sign_in": (f"{AUTH}.identities:SignIn", "access.md#signing-in"),
    "kerberos": (f"{AUTH}.kerberos:Kerberos", "kerberos.md#signing-in"),
    "ldap": (f"{AUTH}.ldap:Ldap", "access.md#signing-in"),
    "oidc": (f"{AUTH}.oidc:Oidc", "access.md#signing-in"),
    "smtp": (f"{ALERTS}.channels:Smtp", "alerts.md#delivery"),
    "webhooks.NAME": (f"{ALERTS}.channels:Webhook", "alerts.md#delivery"),
    "retention": ("ground.catalog.retention:Retention", "operations.md#size-and-retention"),
    "neo4j": (f"{SERVERS}:Neo4jServer", "cluster.md#settings"),
    "kafka": (f"{SERVERS}:KafkaServer", "cluster.md#settings"),
    "elasticsearch": (f"{SERVERS}:ElasticsearchServer", "cluster.md#settings"),
    "worker": ("ground.catalog.ingest.workers.messages:WorkerSettings", "cluster.md#settings"),
}
# The names outside `ground` itself that the manual has programs import.
IMPORTS = {
    "ground.wrangling": "Recipe apply_recipe run_recipe preview compile_recipe register_function",
    "ground.profiling": "run_griffin",
    "ground.model.layout": "Layout",
    "ground.model.writes": "NewItem NewVersion",
    "ground.model.glossary": "Edit",
    "ground.model.diagrams": "to_dot to_mermaid",
    "ground.model.observation": "Observation Failure",
    "ground.catalog.ingest.crawler": "Found",
    "ground.tables": "open_table",
    "ground.structure.domains": "Domain",
    "ground.related.measures": "Measure",
}


def commands(command=main, words="ground"):
    """Each command that can be run, by its words."""
    if isinstance(command, click.Group):
        for name, inner in command.commands.items():
            yield from commands(inner, f"{words} {name}")
    else:
        yield words, command


def usage(words, command):
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    return " ".join([words, *arguments])


def options(command):
    """The help of each option, by its name and default: `--limit=20`."""

    def named(option):
        has_default = option.show_default and option.default is not None
        default = f"={option.default}" if has_default else ""
        return ", ".join(option.opts + option.secondary_opts) + default

    def explained(option):
        parts = [option.help or ""]
        if isinstance(option.type, click.Choice):
            parts.append(f"One of {', '.join(option.type.choices)}.")
        return " ".join(parts)

    found = (one for one in command.params if isinstance(one, click.Option))
    return {named(one): explained(one) for one in found}


def without_default(option):
    return option.partition("=")[0]


def shared_options():
    """The help of each option that many commands have in common, by its name."""
    uses = Counter(
        (without_default(option), help)
        for _, command in commands()
        for option, help in options(command).items()
    )
    # Least used first, so that an option with several meanings keeps its commonest.
    return dict(pair for pair, count in reversed(uses.most_common()) if count >= SHARED_BY)


def call(name, thing):
    """As it is called, with defaults and without types."""
    signature = thing.signature if isinstance(thing, Method) else inspect.signature(thing)
    given = [one for one in signature.parameters.values() if one.name != "self"]
    plain = inspect.Signature([one.replace(annotation=one.empty) for one in given])
    return name + re.sub(r"=<.*?>(?=[,)])", "=...", str(plain))


def summary(docstring):
    return " ".join(inspect.cleandoc(docstring).partition("\n\n")[0].split())


def keys(section):
    return fields(pkgutil.resolve_name(SETTINGS[section][0]))


def setting(field):
    has_default = field.default not in (MISSING, None, "", ())
    return f"`{field.name}={json.dumps(field.default)}`" if has_default else f"`{field.name}`"


def pages():
    """The text of each page, by its path."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    classes = inspect.getmembers(errors, inspect.isclass)
    jinja = Environment(loader=FileSystemLoader(TEMPLATES), trim_blocks=True)
    jinja.filters.update(summary=summary, setting=setting, without_default=without_default)
    jinja.globals.update(
        {one.__name__: one for one in (commands, usage, options, call, keys)},
        main=main,
        chapters=CHAPTERS,
        shared=shared_options(),
        functions=[(name, getattr(ground, name)) for name in ground.__all__ if name.islower()],
        methods=[pair for pair in inspect.getmembers(Catalog) if not pair[0].startswith("_")],
        internal=INTERNAL_OPERATIONS,
        imports=IMPORTS,
        resolve=pkgutil.resolve_name,
        errors=[pair for pair in classes if issubclass(pair[1], errors.GroundError)],
        settings=SETTINGS,
        extras=project["optional-dependencies"],
    )
    return {
        FOLDER / Path(name).stem: f"{jinja.get_template(name).render().strip()}\n\n{NOTICE}\n"
        for name in jinja.list_templates()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
