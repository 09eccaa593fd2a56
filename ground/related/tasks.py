"""The built-in tasks."""

from ground.model.match import Task

LEAST_CHANCE = 0.05

# A join scores the chance that it is real, and a key settles a near tie. A measure of no weight is
# only reported.
TASKS = {
    "join": Task(
        {"link": 0.98, "key_quality": 0.02, "matched_rows": 0, "new_columns": 0},
        at_least={"link": LEAST_CHANCE},
        finds="columns",
    ),
    "keys": Task({"link": 1, "matched_rows": 0}, at_least={"link": LEAST_CHANCE}, finds="keys"),
    "union": Task(
        {
            "column_similarity": 0.27,
            "column_order": 0.2,
            "vocabulary": 0.05,
            "company": 0.4,
            "description": 0.04,
            "provenance": 0.04,
        },
        least_score=0.15,
    ),
    "augment": Task(
        {
            "column_similarity": 0.45,
            "new_rows": 0.25,
            "provenance": 0.15,
            "vocabulary": 0.1,
            "description": 0.05,
        },
        at_least={"column_similarity": 0.5, "new_rows": 0.1},
    ),
    "features": Task(
        {
            "row_similarity": 0.4,
            "new_columns": 0.25,
            "provenance": 0.2,
            "vocabulary": 0.1,
            "description": 0.05,
        },
        at_least={"row_similarity": 0.2, "new_columns": 0.5},
        use="join",
    ),
    "cleaning": Task(
        {
            "column_similarity": 0.3,
            "row_similarity": 0.2,
            "null_decrement": 0.15,
            "fault_decrement": 0.15,
            "provenance": 0.2,
        },
        at_least={"column_similarity": 0.5, "row_similarity": 0.2, "fault_decrement": 0.05},
        use="instead",
    ),
    "contains": Task(
        {"containment": 0.7, "column_similarity": 0.3},
        at_least={"containment": 0.5, "column_similarity": 0.3},
        use="instead",
    ),
}
