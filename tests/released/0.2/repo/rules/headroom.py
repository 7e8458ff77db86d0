from pinledger.api import Expression, RuleParameters


class Parameters(RuleParameters):
    window: Expression


def build(ledger, given):
    ledger.guard("window-is-useful", given.window >= 4096)
