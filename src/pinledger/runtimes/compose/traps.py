"""The ways in which a Compose file does not mean what it seems to."""

from pinledger.core.findings import Rule

REFUSED = Rule(
    "compose-refused",
    "error",
    "Compose refuses the project, so nothing in it starts.",
    "correct it; `docker compose config` shows what Compose makes of the file",
)
COMMAND_CUT = Rule(
    "compose-command-cut",
    "error",
    "Part of a service's command never reaches the program that it was written for.",
    "quote the value, or give the whole line to a shell: entrypoint: [bash, -c] with the script as one list item",
)
STRAY_ARGUMENT = Rule(
    "compose-stray-argument",
    "error",
    "A comment or a line's closing backslash in a string command reaches the program as an argument.",
    "remove it, or write the command as a list, with one argument to an item",
)
VARIABLE_UNSEEN = Rule(
    "compose-variable-unseen",
    "error",
    "A ${NAME} is meant to take a value from env_file, environment or a script, where Compose does not look.",
    "move the variable to the .env file beside the Compose file, or let a shell read it as $$NAME",
)
VALUE_ALTERED = Rule(
    "compose-value-altered",
    "warning",
    "A variable reaches the container masked, retyped or with its quotes.",
    "write it as NAME: 'value'",
)
MERGE_SURPRISE = Rule(
    "compose-merge",
    "warning",
    "An override adds to a setting, or leaves it, where it seems to replace it.",
    "tag the whole list or mapping with !override",
)
