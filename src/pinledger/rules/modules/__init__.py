"""The rule modules that ship with pinledger. They use only `pinledger.api`, as anyone's may."""
