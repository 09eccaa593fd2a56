"""The Neo4j schema and every query. A query returns at most one row, with one value.

Without the index hints, a plan cached while the database was empty would scan it for ever after.
"""

from ground.model.format_version import FORMAT_VERSION

SCHEMA = (
    "CREATE CONSTRAINT log_id IF NOT EXISTS FOR (n:Log) REQUIRE n.id IS UNIQUE",
    "CREATE CONSTRAINT commit_number IF NOT EXISTS FOR (n:Commit) REQUIRE n.number IS UNIQUE",
    "CREATE CONSTRAINT item_id IF NOT EXISTS FOR (n:Item) REQUIRE n.id IS UNIQUE",
    "CREATE CONSTRAINT item_key IF NOT EXISTS FOR (n:Item) REQUIRE (n.kind, n.key) IS UNIQUE",
    "CREATE CONSTRAINT version_id IF NOT EXISTS FOR (n:Version) REQUIRE n.id IS UNIQUE",
    "CREATE CONSTRAINT record_id IF NOT EXISTS FOR (n:Record) REQUIRE n.id IS UNIQUE",
    "CREATE INDEX commit_time IF NOT EXISTS FOR (n:Commit) ON (n.micros)",
    "CREATE INDEX item_type IF NOT EXISTS FOR (n:Item) ON (n.kind, n.type, n.key)",
    "CREATE INDEX version_place IF NOT EXISTS FOR (n:Version) ON (n.item, n.place)",
    "CREATE INDEX former_id IF NOT EXISTS FOR (n:Former) ON (n.id)",
    "CALL db.awaitIndexes()",
)
FORMAT = "MATCH (log:Log) RETURN [log.format, EXISTS { (:Filling) }]"
START_LOG = """MERGE (log:Log {id: 0})
    ON CREATE SET log.format = $format, log.number = 0, log.micros = 0, log.epoch = 0"""

# Writing

# Lock before reading: Neo4j would let two writers both see the old head.
LOCK = f"""MATCH (log:Log) SET log.locked = true
    SET log.format = CASE WHEN log.format < {FORMAT_VERSION}
        THEN {FORMAT_VERSION} ELSE log.format END
    RETURN [log.number, log.micros, log.epoch,
        EXISTS {{ MATCH (s:Snapshot) WHERE s.expires > timestamp() }}, EXISTS {{ (:Filling) }}]"""

STALE = """RETURN EXISTS {
        UNWIND $moves AS move
        OPTIONAL MATCH (i:Item {id: move.id}) USING INDEX i:Item(id)
        WITH i, move WHERE i IS NULL OR i.heads <> move.before RETURN i
    } OR EXISTS {
        UNWIND $expected AS row
        OPTIONAL MATCH (r:Record {id: row[0]}) USING INDEX r:Record(id)
        WITH r, row WHERE NOT coalesce(r.value = row[1], r IS NULL AND row[1] IS NULL) RETURN r
    }"""

CREATE_ITEMS = "UNWIND $rows AS row CREATE (i:Item) SET i = row"
UPDATE_ITEMS = "UNWIND $rows AS row MATCH (i:Item {id: row.id}) USING INDEX i:Item(id) SET i += row"
CREATE_VERSIONS = """UNWIND $rows AS row
    MATCH (i:Item {id: row.item}) USING INDEX i:Item(id)
    CREATE (v:Version)-[:VERSION_OF]->(i) SET v = row"""
REWRITE_VERSIONS = """UNWIND $rows AS row
    MATCH (v:Version {id: row.id}) USING INDEX v:Version(id) MATCH (v)-[:VERSION_OF]->(i)
    SET i.newest = CASE WHEN i.newest = v.body THEN row.body ELSE i.newest END
    SET v.body = row.body"""
_LINK = """UNWIND $rows AS row
    CALL (row) {{ MATCH (a:{0} {{id: row[0]}}) USING INDEX a:{0}(id) RETURN a }}
    CALL (row) {{ MATCH (b:{0} {{id: row[2]}}) USING INDEX b:{0}(id) RETURN b }}
    CREATE (a)-[link:$(row[1])]->(b)"""
LINK_ITEMS = _LINK.format("Item") + " SET link.item = row[3], link.type = row[4]"
LINK_VERSIONS = _LINK.format("Version")
APPEND = """MATCH (log:Log) SET log.number = $rows[-1].number, log.micros = $rows[-1].micros
    WITH log UNWIND $rows AS row CREATE (c:Commit) SET c = row"""

PUT_RECORDS = "UNWIND $rows AS row MERGE (r:Record {id: row[0]}) SET r.value = row[1]"
DELETE_RECORDS = "UNWIND $rows AS id MATCH (r:Record {id: id}) USING INDEX r:Record(id) DELETE r"
KEEP_RECORDS = """UNWIND $ids AS id
    OPTIONAL MATCH (r:Record {id: id}) USING INDEX r:Record(id)
    MERGE (f:Former {id: id, epoch: $epoch}) ON CREATE SET f.value = r.value"""

# Bulk import. `kept` lists the records that existed before it began.

BEGIN_IMPORT = """OPTIONAL MATCH (r:Record) WITH collect(r.id) AS kept
    CREATE (:Filling {id: $id, kept: kept}) RETURN kept"""
LOCK_IMPORT = "MATCH (f:Filling {id: $id}) SET f.locked = true RETURN f.swept IS NULL"
END_IMPORT = "MATCH (f:Filling) DELETE f"
UNDO_IMPORT = """MATCH (f:Filling) SET f.swept = true WITH f CALL (f) {
        MATCH (n:Item|Version|Record) WHERE NOT n.id IN f.kept
        WITH n LIMIT 5000 DETACH DELETE n RETURN count(*) AS gone
    } WITH f WHERE gone = 0 DELETE f"""

# Reading

_ITEM = "[i.id, i.kind, i.key, i.type, i.source, i.target, i.heads, i.created, i.changed]"
_GIVEN_ITEMS = "UNWIND $ids AS id MATCH (i:Item {id: id}) USING INDEX i:Item(id)"
_GIVEN_VERSIONS = "UNWIND $ids AS id MATCH (v:Version {id: id}) USING INDEX v:Version(id)"

ITEMS = f"{_GIVEN_ITEMS} RETURN collect({_ITEM})"
FIND = f"""UNWIND $ids AS key
    MATCH (i:Item {{kind: $kind, key: key}}) USING INDEX i:Item(kind, key)
    RETURN collect({_ITEM})"""
SCAN = f"""MATCH (i:Item) USING INDEX i:Item(kind, key)
    WHERE i.kind = $kind AND i.key > $after AND i.created <= $at
    WITH i ORDER BY i.kind, i.key LIMIT $limit RETURN collect({_ITEM})"""
SCAN_TYPE = f"""MATCH (i:Item) USING INDEX i:Item(kind, type, key)
    WHERE i.kind = $kind AND i.type = $type AND i.key > $after AND i.created <= $at
    WITH i ORDER BY i.kind, i.type, i.key LIMIT $limit RETURN collect({_ITEM})"""

VERSIONS = f"{_GIVEN_VERSIONS} RETURN collect(v.body)"
PLACES = f"{_GIVEN_VERSIONS} RETURN collect(v.place)"
NEWEST = f"{_GIVEN_ITEMS} RETURN collect(i.newest)"
HISTORIES = """UNWIND $ids AS id CALL (id) {
        MATCH (v:Version) USING INDEX v:Version(item, place) WHERE v.item = id AND v.place < $below
        RETURN v ORDER BY v.item DESC, v.place DESC LIMIT $limit
    } RETURN collect(v.body)"""

EDGE_TYPES = {"edge": "EDGE", "lineage_edge": "LINEAGE"}
SPAN_TYPES = {"source": "FROM", "target": "TO"}
EDGES = {
    (kind, end): f"""UNWIND $ids AS id
        MATCH (n:Item {{id: id}}){arrow.format(type)}() USING INDEX n:Item(id)
        CALL (link) {{ MATCH (i:Item {{id: link.item}}) USING INDEX i:Item(id) RETURN i }}
        RETURN collect([{_ITEM}, i.newest])"""
    for kind, type in EDGE_TYPES.items()
    for end, arrow in (("source", "-[link:{}]->"), ("target", "<-[link:{}]-"))
}
EDGE_VERSIONS = {
    end: f"""{_GIVEN_VERSIONS} MATCH (v)<-[:{type}]-(edge) WHERE edge.place < $below
        WITH edge ORDER BY edge.place RETURN collect(edge.body)"""
    for end, type in SPAN_TYPES.items()
}

LOG = """MATCH (c:Commit) USING INDEX c:Commit(number) WHERE c.number > $after AND c.number <= $at
    WITH c ORDER BY c.number LIMIT $limit RETURN collect(c.body)"""
LAST_COMMIT = """MATCH (c:Commit) USING INDEX c:Commit(micros) WHERE c.micros <= $micros
    RETURN c.number ORDER BY c.micros DESC LIMIT 1"""

RECORDS = """UNWIND $ids AS id MATCH (r:Record {id: id}) USING INDEX r:Record(id)
    RETURN collect([id, r.value])"""
SCAN_RECORDS = """MATCH (r:Record) USING INDEX r:Record(id) WHERE r.id >= $start AND r.id < $end
    WITH r ORDER BY r.id LIMIT $limit RETURN collect([r.id, r.value])"""
# Newest first, so that in a dict the value from the start of the snapshot wins.
_SINCE = "f.epoch >= $epoch WITH f ORDER BY f.epoch DESC RETURN collect([f.id, f.value])"
FORMER = f"MATCH (f:Former) USING INDEX f:Former(id) WHERE f.id IN $ids AND {_SINCE}"
SCAN_FORMER = f"""MATCH (f:Former) USING INDEX f:Former(id)
    WHERE f.id >= $start AND f.id < $end AND {_SINCE}"""

# Snapshots

BEGIN_SNAPSHOT = """MATCH (log:Log) SET log.epoch = log.epoch + 1
    CREATE (:Snapshot {epoch: log.epoch, expires: timestamp() + $millis})
    RETURN [log.number, log.epoch]"""
END_SNAPSHOT = """MATCH (s:Snapshot {epoch: $epoch})
    WITH s, s.expires > timestamp() AS whole DELETE s RETURN whole"""
FORGET_FORMER = """OPTIONAL MATCH (s:Snapshot) WHERE s.expires > timestamp()
    WITH min(s.epoch) AS oldest
    MATCH (n:Former|Snapshot) WHERE oldest IS NULL OR n.epoch < oldest DELETE n"""

# Checking

WRONG_NEWEST = """MATCH (i:Item) WHERE size(i.heads) > 0 AND NOT EXISTS {
        MATCH (v:Version {id: i.heads[0]}) USING INDEX v:Version(id) WHERE v.body = i.newest
    } AND i.changed <= $at WITH i LIMIT $limit RETURN collect(i.id)"""
UNLINKED_EDGES = """CALL () { MATCH ()-[link:EDGE|LINEAGE]->() RETURN link.item AS id, 1 AS links
        UNION ALL MATCH (i:Item) WHERE i.source IS NOT NULL AND i.created <= $at
        RETURN i.id AS id, 0 AS links }
    WITH id, max(links) AS links WHERE links = 0 WITH id LIMIT $limit RETURN collect(id)"""
