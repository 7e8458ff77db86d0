"""`python -m pinledger`."""

from pinledger.commands.main import program

program()
