"""Finding what the catalog has of a folder, or of the folder that it is another checkout of."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.integrations import DBT_NODES
from ground.catalog.core.records.lineage import SCRIPT_LINKS
from ground.catalog.core.records.names import BY_NAME
from ground.model.dataset import COLUMNS, DIGEST, NAME, URI, content_version
from ground.model.errors import Ambiguous, NotFound
from ground.model.graph import Version
from ground.model.names import PART, within
from ground.model.preview import Baseline, CatalogedScript, DbtTable
from ground.model.projects import CODE_KEY, IS_TEMPLATE, MANIFEST, WRITTEN_AS

SEED = f"{PART}dbt-seed"


@operation("POST /previews/baseline")
def preview_baseline(ctx: Context, folder: str, paths: list[str]) -> Baseline:
    """The scripts of the cataloged folder that is at this URI, or has these paths."""
    ids = [named.id for _, named in BY_NAME.scan(ctx.store, "script/") if named.state == "present"]
    heads = {h.tags[URI]: h for h in ctx.store.latest(ids).values() if URI in h.tags}
    root = _root(heads, folder, paths)
    inside = {
        uri.removeprefix(f"{root}/"): head
        for uri, head in heads.items()
        if within(uri, root) and (PART not in uri.removesuffix(SEED) or MANIFEST not in head.tags)
    }
    models = {h.tags.get(MANIFEST): h for p, h in inside.items() if _is_model(p, h)}
    shared = [head for head in inside.values() if IS_TEMPLATE in head.tags]
    codes = CODE.many(ctx.store, [content_version(head) for head in (*shared, *models.values())])
    scripts = {
        path: CatalogedScript(
            head.item,
            head.tags.get(DIGEST, ""),
            head.tags.get(MANIFEST, ""),
            head.tags.get(WRITTEN_AS, ""),
            head.tags.get(CODE_KEY, ""),
            text=codes[content_version(head)].text if IS_TEMPLATE in head.tags else None,
        )
        for path, head in inside.items()
    }
    dialects = {uri: codes[content_version(head)].dialect or "" for uri, head in models.items()}
    seeds = {PurePosixPath(p).name.partition(".")[0]: h for p, h in inside.items() if SEED in p}
    manifests = {script.manifest for script in scripts.values()} - {""}
    return Baseline(root, scripts, {m: _dbt_tables(ctx, m, seeds) for m in manifests}, dialects)


def _is_model(path: str, head: Version) -> bool:
    return MANIFEST in head.tags and IS_TEMPLATE not in head.tags and not path.endswith(SEED)


def _root(heads: Collection[str], folder: str, paths: list[str]) -> str:
    """The folder itself, or else the one under which the most of its paths are found."""
    if any(within(uri, folder) for uri in heads):
        return folder
    wanted, votes = set(paths), Counter[str]()
    for uri in heads:
        cuts = (at for at, character in enumerate(uri) if character == "/")
        votes.update(uri[:at] for at in cuts if uri[at + 1 :] in wanted)
    if not votes:
        raise NotFound("None of this folder's scripts are in the catalog. Crawl its main branch.")
    best = sorted(root for root, count in votes.items() if count == max(votes.values()))
    alike = [root for root in best if PurePosixPath(root).name == PurePosixPath(folder).name]
    if len(alike or best) > 1:
        raise Ambiguous(f"This could be a checkout of any of {', '.join(best)}. Preview in one.")
    return (alike or best)[0]


def _dbt_tables(ctx: Context, manifest: str, seeds: Mapping[str, Version]) -> dict[str, DbtTable]:
    nodes = DBT_NODES.get(ctx.unrestricted().store, manifest)
    ids = nodes.datasets if nodes else {}
    heads, found = ctx.store.latest(ids.values()), {}  # only those that the caller may see
    for key, id in ids.items():
        kind, _, name = key.split(".", 2)
        if head := heads.get(id):
            columns = _seed_columns(ctx, seeds[name]) if kind == "seed" and name in seeds else ()
            table = DbtTable(id, head.tags[NAME], columns)
            found[f"source.{name}" if kind == "source" else f"ref.{name}"] = table
    return found


def _seed_columns(ctx: Context, script: Version) -> tuple[str, ...]:
    links = SCRIPT_LINKS.get(ctx.store, content_version(script))
    files = ctx.store.latest(links.inputs if links else ()).values()
    return next((tuple(file.tags.get(COLUMNS, ())) for file in files), ())
