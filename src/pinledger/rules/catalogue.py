"""Every rule that pinledger can report, listed by the page of docs/rules that describes it.

To add a rule, declare it beside the code that raises it, list it here, and give it an entry on that page.
This module imports most of the package, so only `explain` and SARIF output load it.
"""

from pinledger.core import limits, numerals
from pinledger.core.findings import Rule
from pinledger.discovery import unread_findings, wiring
from pinledger.engines import builder as engines_builder
from pinledger.engines import constraints
from pinledger.engines.args import command_line, unknown_names
from pinledger.engines.args import values as args_values
from pinledger.formats import document, interpolation
from pinledger.formats.env import traps as env_traps
from pinledger.formats.shell import continuations as shell_continuations
from pinledger.formats.shell import expansion as shell_expansion
from pinledger.formats.shell import files as shell_files
from pinledger.formulas import values as formulas_values
from pinledger.ledger import ledger, sources, validation
from pinledger.ledger.observations import audit, contradictions
from pinledger.ledger.observations import selection as observations_selection
from pinledger.ledger.schemas import loader as schemas_loader
from pinledger.ledger.schemas import violations as schemas_violations
from pinledger.repo import git, submodules, workspace, writes
from pinledger.rules import live, workflow
from pinledger.rules import loader as rules_loader
from pinledger.rules.builtin import (
    cards,
    checklist,
    clients,
    fit,
    fit_gaps,
    guessed_cards,
    host_memory,
    image,
    kernel_parameters,
    launchers,
    listening,
    memlock,
    model_cache,
    models,
    pod_groups,
    pool,
    probes,
    ranks,
    rollout,
    ttm,
    window,
)
from pinledger.runtimes import host_paths, process_tree, wrappers
from pinledger.runtimes.compose import resolved as compose_resolved
from pinledger.runtimes.compose import traps as compose_traps
from pinledger.runtimes.docker import sizes as docker_sizes
from pinledger.runtimes.kubernetes import container as kubernetes_container
from pinledger.runtimes.kubernetes import device_plugins, flux_traps, rendering
from pinledger.runtimes.kubernetes import environment as kubernetes_environment
from pinledger.runtimes.kubernetes import patches as kubernetes_patches
from pinledger.runtimes.kubernetes import pods as kubernetes_pods
from pinledger.runtimes.kubernetes import quantities as kubernetes_quantities
from pinledger.runtimes.kubernetes.workloads import helm
from pinledger.runtimes.llama_swap import models as llama_swap_models
from pinledger.runtimes.systemd import environment as systemd_environment
from pinledger.runtimes.systemd import syntax as systemd_syntax

RULES_BY_PAGE: dict[str, tuple[Rule, ...]] = {
    "cards.md": (cards.OVER_COMMITTED,),
    "fit.md": (
        fit.CANNOT_FIT,
        fit.UNLIKELY_TO_FIT,
        fit.SPILLS_TO_CPU,
        constraints.CARD_TOO_OLD,
        fit_gaps.FIT_UNCHECKED,
        guessed_cards.CARD_GUESSED,
    ),
    "clients.md": (*clients.RULES, wiring.CLIENT_UNREAD),
    "compose.md": (
        compose_traps.REFUSED,
        interpolation.INVALID,
        compose_traps.COMMAND_CUT,
        compose_traps.STRAY_ARGUMENT,
        compose_traps.VARIABLE_UNSEEN,
        launchers.DEFAULT_OVERRIDDEN,
        compose_traps.VALUE_ALTERED,
        compose_traps.MERGE_SURPRISE,
        docker_sizes.SIZE_MISREAD,
        compose_resolved.UNSETTLED,
    ),
    "engine-arguments.md": (
        command_line.MALFORMED,
        command_line.STRAY,
        args_values.VALUE_REFUSED,
        args_values.VALUE_MISREAD,
        engines_builder.SETTING_IGNORED,
        unknown_names.UNKNOWN_FLAG,
        unknown_names.FLAG_NOT_IN_VERSION,
        unknown_names.UNREAD_VARIABLE,
    ),
    "env-files.md": (
        env_traps.REFUSED,
        env_traps.LINE_LOST,
        env_traps.COMMENT_IN_VALUE,
        env_traps.QUOTES_IN_VALUE,
        env_traps.VALUE_ALTERED,
        env_traps.NOT_EXPANDED,
        env_traps.OUTSIDE_VALUE,
        env_traps.DUPLICATE,
        env_traps.DIALECT_DEPENDENT,
    ),
    "files.md": (
        document.SYNTAX,
        document.DUPLICATE_KEY,
        workspace.UNREADABLE,
        workspace.MERGE_CONFLICT,
        git.GIT_UNAVAILABLE,
        submodules.SUBMODULE_UNCHECKED,
        limits.OVER_LIMIT,
        unread_findings.SERVER_UNREAD,
        workflow.PATH_NOT_CHECKED,
    ),
    "host-memory.md": (
        host_memory.ABOVE_LIMIT,
        constraints.ABOVE_RAM,
        host_memory.SHM_TOO_SMALL,
        memlock.TOO_LOW,
    ),
    "kubernetes.md": (
        kubernetes_quantities.BAD_QUANTITY,
        kubernetes_quantities.REQUEST_AGAINST_LIMIT,
        kubernetes_environment.NOT_EXPANDED,
        kubernetes_container.NOT_A_STRING,
        kubernetes_container.MISSING_KEY,
        kubernetes_pods.SERVICE_LINK,
        helm.NUMBER_REWRITTEN,
        rendering.NOT_RENDERED,
        kubernetes_patches.BUILD_FAILS,
    ),
    "ledger.md": (
        validation.INVALID_LEDGER,
        workflow.STRAY_FILE,
        workflow.NOTHING_TO_CHECK,
        sources.SOURCE_NOT_FOUND,
        ledger.UNKNOWN_NAME,
        formulas_values.INVALID_FORMULA,
        numerals.NOT_A_NUMBER,
        schemas_violations.VIOLATION,
        schemas_loader.INVALID_SCHEMA,
        rules_loader.CRASHED,
        workflow.BAD_WAIVER,
        workflow.UNUSED_WAIVER,
        workflow.PINS_MISSING,
        workflow.PINS_OUTDATED,
        workflow.PINS_ORPHANED,
        writes.UNWRITABLE,
        workflow.USAGE,
    ),
    "models.md": (models.MODEL_UNLOCKED, models.MODEL_UNREAD),
    "observations.md": (
        contradictions.CONTRADICTS,
        observations_selection.NOTHING_OBSERVED,
        observations_selection.NO_POOL_LINE,
        observations_selection.LAST_BOOT_FAILED,
        audit.FAILS_ON_LAST_READING,
        audit.EDITED,
        audit.ORPHANED,
        live.DIFFERS,
        live.UNREACHED,
    ),
    "prose.md": (
        workflow.STALE_PROSE,
        workflow.BAD_MARKER,
        workflow.NO_SUCH_KNOB,
        workflow.NOT_SETTABLE,
        git.NO_REVISION,
        workflow.NOT_REPLAYED,
        workflow.DEFAULT_MOVED,
        workflow.BUMP_UNCHECKED,
    ),
    "serving.md": (
        listening.ON_LOOPBACK,
        listening.OTHER_PORT,
        probes.TOO_SHORT,
        image.PROGRAM_MISSING,
        image.GPU_UNUSABLE,
        wrappers.VARIABLES_DROPPED,
        model_cache.NOT_MOUNTED,
        rollout.WAITS_FOR_GPUS,
        device_plugins.NOT_OFFERED,
        flux_traps.EMPTIED,
        kubernetes_pods.STRAY_KEY,
    ),
    "shell-and-systemd.md": (
        shell_continuations.BROKEN_CONTINUATION,
        shell_files.WINDOWS_LINE_ENDS,
        process_tree.ARGUMENTS_LOST,
        shell_expansion.EXPANSION_FAILS,
        systemd_syntax.IGNORED,
        systemd_syntax.REFUSED,
        systemd_environment.NOT_EXPANDED,
        host_paths.MATCHED_BY_NAME,
        llama_swap_models.UNKNOWN_MACRO,
    ),
    "start-up.md": (
        window.ABOVE_MODEL,
        constraints.ABOVE_POOL,
        pool.BOOT_FAILED,
        constraints.BATCH_TOO_SMALL,
        constraints.NOT_DIVISIBLE,
        ranks.ABOVE_GPUS,
        pod_groups.HOSTS_DIFFER,
        constraints.CONFLICT,
        checklist.SKIPPED,
    ),
    "ttm.md": (
        kernel_parameters.NOT_APPLIED,
        kernel_parameters.WRONG_UNIT,
        ttm.ABOVE_LIMIT,
        ttm.NO_ROOM,
        ttm.BELOW_PINNED,
    ),
}

RULES: dict[str, Rule] = {rule.id: rule for rules in RULES_BY_PAGE.values() for rule in rules}
"""The same rules by id."""
