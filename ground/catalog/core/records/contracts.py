"""The contracts that crawls have found, and their last results."""

from ground.catalog.core.space import ReadersOf, Space
from ground.model.contracts import ContractRun

# By the id of each script that has ever been a contract.
CONTRACTS = Space("contracts", bool, visible_to=ReadersOf(key=(0,)))
# By dataset, contract and the table's name in it. The results hold no data value.
CONTRACT_RUNS = Space("contract_runs", ContractRun, visible_to=ReadersOf(key=(0, 1)))
