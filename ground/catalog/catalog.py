"""The catalog as a program sees it: the list of its methods."""

from typing import Any, Self

from ground.catalog.admin.export_import import export, export_lines, import_, import_lines
from ground.catalog.admin.health import dead_letters, queue_status, replay_dead_letters
from ground.catalog.admin.purge import purge
from ground.catalog.admin.status import status
from ground.catalog.admin.verify import verify
from ground.catalog.alerts.delivery import send_alerts
from ground.catalog.alerts.subscriptions import alerts, subscribe, subscriptions, unsubscribe
from ground.catalog.auth.access_rules import access_rules, restrict, unrestrict
from ground.catalog.auth.explaining import explain_access
from ground.catalog.auth.tokens import create_token, revoke_token, tokens
from ground.catalog.auth.users import groups, remove_user, set_user, users
from ground.catalog.blame.blame import blame
from ground.catalog.blame.impact import impact
from ground.catalog.blame.why import why
from ground.catalog.causes.listing import cause, causes
from ground.catalog.causes.triage import update_cause
from ground.catalog.core.audit_trail import audit_trail
from ground.catalog.core.operation import Client, Connection, Operation, client_side
from ground.catalog.core.settings import analysis_settings
from ground.catalog.data_diff.comparing import compare_in_catalog
from ground.catalog.datasets.reads import dataset, datasets, history, lookup, recent, script, show
from ground.catalog.datasets.row_indexes import row_indexes
from ground.catalog.datasets.series import series
from ground.catalog.gate.checking import check, locate, pinned_datasets
from ground.catalog.gate.drafts import draft_contract
from ground.catalog.gate.preview.baseline import preview_baseline
from ground.catalog.gate.preview.previewing import preview, preview_branch
from ground.catalog.ingest.crawl_by_name import crawl, crawl_all
from ground.catalog.ingest.crawl_outcomes import report_crawl
from ground.catalog.ingest.crawl_runs import (
    configured_sources,
    crawl_run,
    last_crawl_runs,
    start_crawl,
)
from ground.catalog.ingest.moves import move_source
from ground.catalog.ingest.notebooks import record_cell
from ground.catalog.ingest.query_history import (
    history_cursor,
    record_logged_uses,
    record_logged_writes,
)
from ground.catalog.ingest.recording import record
from ground.catalog.ingest.registering import (
    register,
    register_content,
    register_dataset,
    register_script,
)
from ground.catalog.ingest.scan_plans import crawl_state, plan_crawl, plan_named_crawl
from ground.catalog.ingest.sources import (
    add_source,
    begin_crawl,
    finish_crawl,
    last_crawl,
    remove,
    sources,
)
from ground.catalog.integrations.dbt import record_manifest
from ground.catalog.integrations.dbt_results import record_dbt_results
from ground.catalog.integrations.git import followed_commit, record_history
from ground.catalog.integrations.openlineage.receiving import record_event, record_events
from ground.catalog.joins.paths import join_path, join_path_in_catalog
from ground.catalog.joins.search import related, related_to_dataset, related_to_upload
from ground.catalog.lineage.runs import runs
from ground.catalog.lineage.traversal import lineage
from ground.catalog.lineage.workflows import workflow
from ground.catalog.metamodel.diff import changes, diff, diff_catalog
from ground.catalog.metamodel.items import heads, item, items, version, versions
from ground.catalog.metamodel.traversal import closure, neighbours
from ground.catalog.metamodel.writing import add_version, batch, create_item, remove_item, revert
from ground.catalog.privacy.policies import add_policy, policies, remove_policy
from ground.catalog.quality.contracts import bound_contracts, contract_runs, record_contract_runs
from ground.catalog.quality.discrepancies import attention, discrepancies, discrepancy
from ground.catalog.quality.row_checks import finish_row_checks, pending_row_checks
from ground.catalog.quality.rules import accept, mute, pin, reopen, rules, unpin
from ground.catalog.quality.unchecked import unchecked
from ground.catalog.questions.context import context
from ground.catalog.questions.review import review
from ground.catalog.recipes.rows import rows
from ground.catalog.recipes.running import locate_table, query, recipe, run_recipe
from ground.catalog.recipes.runs import recipe_run, record_recipe_run
from ground.catalog.recipes.saving import save_recipe, undo_step
from ground.catalog.recipes.suggestions import suggestions
from ground.catalog.related.links import links
from ground.catalog.related.search import holding, related_to_sketch
from ground.catalog.reproducing.experiments import blame_by_running
from ground.catalog.reproducing.plans import build_plan, fault_plans
from ground.catalog.reproducing.reproducing import reproduce
from ground.catalog.search.indexing import reindex
from ground.catalog.search.ranking import faceted_search, search
from ground.catalog.stewardship.aliases import alias, aliases, unalias, unresolved
from ground.catalog.stewardship.bulk_import import edit_from, load_usage
from ground.catalog.stewardship.descriptions import annotate, edit
from ground.catalog.stewardship.glossary import define, term, terms, undefine
from ground.catalog.stewardship.labels import label
from ground.catalog.stewardship.usage import record_usage, usage


class Catalog:
    """What `ground.connect` returns. It may be shared between threads.

    Each method is also a REST route, except the `client_side` ones, which do part of their work on
    the caller's machine.
    """

    # Crawling and registering
    crawl = client_side(crawl)
    crawl_all = client_side(crawl_all)
    configured_sources = configured_sources
    plan_crawl = client_side(plan_crawl)
    plan_named_crawl = plan_named_crawl
    start_crawl = start_crawl
    crawl_run = crawl_run
    last_crawl_runs = last_crawl_runs
    sources = sources
    add_source = add_source
    move_source = move_source
    remove = remove
    register = client_side(register)
    register_dataset = register_dataset
    register_script = register_script

    # Datasets and search
    dataset = dataset
    script = script
    show = client_side(show)
    lookup = lookup
    datasets = datasets
    history = history
    series = series
    recent = recent
    search = search
    faceted_search = faceted_search
    context = context
    review = review

    # Quality and blame
    discrepancies = discrepancies
    discrepancy = discrepancy
    attention = attention
    rules = rules
    accept = accept
    mute = mute
    reopen = reopen
    pin = pin
    unpin = unpin
    blame = blame
    blame_by_running = client_side(blame_by_running)
    reproduce = client_side(reproduce)
    causes = causes
    cause = cause
    update_cause = update_cause
    unchecked = unchecked
    why = why
    impact = impact

    # The gate
    check = client_side(check)
    draft_contract = draft_contract
    preview = client_side(preview)

    # Lineage
    lineage = lineage
    workflow = workflow
    runs = runs
    record_event = record_event
    record_events = record_events

    # Related tables
    related = client_side(related)
    related_to_dataset = related_to_dataset
    related_to_upload = related_to_upload
    join_path = client_side(join_path)
    holding = holding
    links = links

    # Recipes and queries
    recipe = client_side(recipe)
    run_recipe = client_side(run_recipe)
    query = client_side(query)
    compare = client_side(compare_in_catalog)
    locate_table = client_side(locate_table)
    save_recipe = save_recipe
    undo_step = undo_step
    recipe_run = recipe_run
    suggestions = suggestions
    rows = rows

    # Alerts
    subscribe = subscribe
    unsubscribe = unsubscribe
    subscriptions = subscriptions
    alerts = alerts
    send_alerts = send_alerts

    # Stewardship
    annotate = annotate
    edit = edit
    define = define
    undefine = undefine
    terms = terms
    term = term
    label = label
    add_policy = add_policy
    remove_policy = remove_policy
    policies = policies
    alias = alias
    unalias = unalias
    aliases = aliases
    unresolved = unresolved
    record_usage = record_usage
    usage = usage
    edit_from = client_side(edit_from)
    load_usage = client_side(load_usage)

    # The metamodel
    create_item = create_item
    add_version = add_version
    remove_item = remove_item
    revert = revert
    batch = batch
    item = item
    items = items
    heads = heads
    versions = versions
    version = version
    neighbours = neighbours
    closure = closure
    diff = diff
    diff_catalog = diff_catalog
    changes = changes

    # Users and access
    create_token = create_token
    revoke_token = revoke_token
    tokens = tokens
    set_user = set_user
    remove_user = remove_user
    users = users
    groups = groups
    restrict = restrict
    unrestrict = unrestrict
    access_rules = access_rules
    explain_access = explain_access
    audit_trail = audit_trail

    # Administration
    status = status
    verify = verify
    reindex = reindex
    purge = purge
    export = client_side(export)
    import_ = client_side(import_)
    export_lines = export_lines
    import_lines = import_lines
    queue_status = client_side(queue_status)
    dead_letters = client_side(dead_letters)
    replay_dead_letters = client_side(replay_dead_letters)

    def __init__(self, connection: Connection, key: str | None = None) -> None:
        self._client = Client(connection, key)

    def once(self, key: str) -> Self:
        """This catalog, under an idempotency key: a write that is repeated adds nothing.

        As in `catalog.once("nightly-2026-03-01").add_version("model", {"accuracy": 0.9})`.
        """
        return type(self)(self._client.connection, key)

    def close(self) -> None:
        """Close the connection. Leaving a `with` block does this."""
        self._client.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


# The routes by which Ground's own client sends a server what it has read. They are not methods.
INTERNAL_OPERATIONS: tuple[Operation[..., Any], ...] = (
    analysis_settings,
    build_plan,
    fault_plans,
    begin_crawl,
    crawl_state,
    history_cursor,
    record_logged_writes,
    record_logged_uses,
    last_crawl,
    finish_crawl,
    report_crawl,
    record,
    row_indexes,
    register_content,
    record_cell,
    followed_commit,
    record_dbt_results,
    record_history,
    record_manifest,
    pending_row_checks,
    finish_row_checks,
    bound_contracts,
    contract_runs,
    record_contract_runs,
    pinned_datasets,
    locate,
    preview_baseline,
    preview_branch,
    record_recipe_run,
    related_to_sketch,
    join_path_in_catalog,
)


def operations() -> list[Operation[..., Any]]:
    """Every operation that has a route, in order of name."""
    methods = [member for member in vars(Catalog).values() if isinstance(member, Operation)]
    return sorted([*methods, *INTERNAL_OPERATIONS], key=lambda operation: operation.name)


def client_of(catalog: Catalog) -> Client:
    """For Ground's own code that needs a catalog's connection, or an internal operation."""
    return catalog._client
