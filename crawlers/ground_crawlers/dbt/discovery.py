"""Finding the manifests in a crawl, the project that each belongs to, and its DuckDB files."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ground.catalog.ingest.projects import ProjectListing
from ground.model.errors import GroundError
from ground.model.names import FILE, PART, canonical_uri, within
from ground.model.observation import Failure
from ground.model.projects import Manifest
from ground_crawlers.databases import DATABASE
from ground_crawlers.dbt.definitions import PROJECT_FILE
from ground_crawlers.dbt.files import ProjectFiles, parent
from ground_crawlers.dbt.project import DbtProject, DbtTarget

# What dbt writes beside its manifest, and what it keeps at the root of a project.
ARTIFACTS = (
    *("manifest.json", "catalog.json", "run_results.json", "sources.json", "osi_document.json"),
    *("semantic_manifest.json", "graph_summary.json", "perf_info.json", "compiled", "run"),
)
PACKAGE_FOLDERS = frozenset({"dbt_packages", "dbt_modules", "dbt_internal_packages"})
OWN_FOLDERS = (*sorted(PACKAGE_FOLDERS), "logs")
DEFAULT_FOLDERS = ("models", "macros", "snapshots", "tests", "analyses")  # without a manifest
PRODUCTION = ("prod", "production")
ENV_VAR = re.compile(r"""\{\{\s*env_var\(\s*['"](\w+)['"]\s*(?:,\s*['"](.*?)['"]\s*)?\)\s*\}\}""")


def manifests(listing: ProjectListing) -> Iterator[Manifest | Failure]:
    files, uris = ProjectFiles(listing), {found.uri for found in listing.listed}
    found = sorted(uri for uri in uris if uri.endswith("/manifest.json"))
    has_models = listing.crawler.uri.startswith(FILE) and any(u.endswith(".sql") for u in uris)
    above = _manifests_above(listing, files) if has_models else []
    targets: dict[str, list[DbtTarget]] = defaultdict(list)  # by project
    for uri in filter(files.is_manifest, dict.fromkeys([*found, *above])):
        folder = _project_folder(uri, files)
        if not PACKAGE_FOLDERS.isdisjoint(uri.removeprefix(listing.crawler.uri).split("/")):
            continue
        listing.hidden.update(f"{parent(uri)}/{name}" for name in ARTIFACTS)
        try:
            target = _target(uri, folder, listing, files)
            targets[target.folder or parent(uri)].append(target)
        except (GroundError, OSError, ValueError) as error:  # a path or a time may be absurd
            if folder:
                listing.hidden.update(f"{folder}/{name}" for name in DEFAULT_FOLDERS + OWN_FOLDERS)
            yield Failure(uri, str(error))
    for root, several in targets.items():
        for target in _distinct(several):
            try:
                manifest = DbtProject(target, files).manifest()
            except (GroundError, OSError, ValueError) as error:
                yield Failure(target.uri, str(error))
                continue
            # A folder of data or of other scripts may lie in a project without being part of it.
            if target.uri in uris or not uris.isdisjoint(manifest.own):
                own = (*manifest.own, *(f"{root}/{name}" for name in OWN_FOLDERS))
                seeds = (
                    model.path.partition(PART)[0] for model in manifest.models if model.former_path
                )
                listing.watched.update(
                    f"{root}/{path}" for path in (*seeds, *manifest.shared_files)
                )
                yield replace(manifest, own=own)


def _folders_above(uri: str) -> Iterator[str]:
    while (uri := parent(uri)).count("/") >= len("//"):
        yield uri


def _project_folder(uri: str, files: ProjectFiles) -> str | None:
    return next((f for f in _folders_above(uri) if files.exists(f"{f}/{PROJECT_FILE}")), None)


def _manifests_above(listing: ProjectListing, files: ProjectFiles) -> list[str]:
    """The manifests of the project that a crawled folder, such as models/, lies in."""
    folder = _project_folder(listing.crawler.uri, files)
    paths = ("target", *(f"target/{name}" for name in PRODUCTION))
    return [f"{folder}/{path}/manifest.json" for path in paths] if folder else []


def _target(
    uri: str, folder: str | None, listing: ProjectListing, files: ProjectFiles
) -> DbtTarget:
    document, results = files.artifact(uri), files.artifact(f"{parent(uri)}/run_results.json")
    if folder is None and (stated := results.args.project_dir) and uri.startswith(FILE):
        stated = canonical_uri(stated)  # the artifacts lie beside the project, in the same crawl
        is_crawled = within(stated, listing.crawler.uri) and files.exists(
            f"{stated}/{PROJECT_FILE}"
        )
        folder = stated if is_crawled else None
    own_folder = parent(uri).rpartition("/")[2]
    name = results.args.target or (own_folder if folder and own_folder != "target" else None)
    target = DbtTarget(uri, folder, name, document, results)
    if document.metadata.adapter_type != "duckdb":
        return target
    return replace(
        target, databases=_crawled_databases(listing) | _profile_databases(target, files)
    )


def _crawled_databases(listing: ProjectListing) -> dict[str, tuple[str, ...]]:
    """The database files in the crawl, by the name that DuckDB gives each."""
    tables = (found.uri for found in listing.listed if found.locator[:1] == (DATABASE,))
    found: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for file in sorted({parent(parent(table)) for table in tables}):
        found[_database_name(file)] += (file,)
    return dict(found)


def _database_name(file: str) -> str:
    return posixpath.splitext(posixpath.basename(file))[0]


def _profile_databases(target: DbtTarget, files: ProjectFiles) -> dict[str, tuple[str, ...]]:
    """The files that the target's profile names. Nothing else is taken from the profile."""
    if not (folder := target.folder) or not folder.startswith(FILE):
        return {}
    stated = target.results.args.profiles_dir
    profiles = files.settings(folder, "profiles.yml")
    profiles = profiles or files.settings(stated and canonical_uri(stated), "profiles.yml")
    found: dict[str, tuple[str, ...]] = {}
    with suppress(LookupError, TypeError, AttributeError):  # people write any YAML
        project = files.settings(folder, PROJECT_FILE)
        profile = profiles[target.results.args.profile or project["profile"]]
        outputs = profile["outputs"]
        output = outputs.get(target.name) or outputs[_rendered(profile["target"])]
        for database in (output, *output.get("attach", ())):
            path = posixpath.join(folder.removeprefix(FILE), _rendered(database["path"]))
            if files.exists(file := canonical_uri(path)):
                found[database.get("alias") or _database_name(file)] = (file,)
    return found


def _rendered(text: str) -> str:
    return ENV_VAR.sub(lambda call: os.environ.get(call[1], call[2] or ""), text)


def _distinct(targets: list[DbtTarget]) -> Iterator[DbtTarget]:
    """The newest manifest for each warehouse. All but the main one label their scripts."""

    def warehouse(target: DbtTarget) -> object:
        models = [n for n in target.document.nodes.values() if n.resource_type == "model"]
        files = frozenset(target.databases.get(n.database or "") for n in models) - {None}
        return files or target.name, frozenset((n.database, n.schema) for n in models)

    by_age = sorted(targets, key=lambda target: str(target.document.metadata.generated_at))
    newest = {warehouse(target): target for target in by_age}.values()
    # One outside `target` may be an old copy, such as a project's published docs.
    main, *others = sorted(
        newest, key=lambda t: (t.name not in PRODUCTION, "/target/" not in t.uri, len(t.uri), t.uri)
    )
    yield main
    for other in others:
        yield replace(other, label=parent(other.uri).rpartition("/")[2])
