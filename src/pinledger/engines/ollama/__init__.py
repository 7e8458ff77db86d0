"""`ollama serve`, which has variables and no flags."""

from pinledger.engines.engine import Engine, Signs
from pinledger.engines.ollama import arguments, logs

ENGINE = Engine(
    name="ollama",
    title="Ollama",
    signs=Signs(
        programs=("ollama serve", "ollama start"), word="ollama", official="ollama/ollama", entrypoint="ollama"
    ),
    grammar=arguments.GRAMMAR,
    read=arguments.read,
    logs=logs.LOGS,
)
