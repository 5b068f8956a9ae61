"""Configs and modes: what is in force for a subject, and how that is changed."""

from registry.store import Transaction
from registry.store.records import Document, Setting
from registry.subjects.errors import Code, Refusal, no_subject
from registry.subjects.names import GLOBAL_CONTEXT, Subject

LEVEL = "compatibilityLevel"
MODES = ("READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT", "FORWARD")
_DEFAULT_CONFIG = {LEVEL: "BACKWARD"}


def _layers(transaction: Transaction, kind: str, scope: Subject) -> list[Document]:
    """What is set globally, for the context and for the subject, in that order."""
    scopes = dict.fromkeys(map(str, (Subject(GLOBAL_CONTEXT), scope.whole_context, scope)))
    found = transaction.settings.among(kind, list(scopes))
    return [found[name] for name in scopes if name in found]


def config_in_force(transaction: Transaction, scope: Subject) -> Document:
    config: Document = dict(_DEFAULT_CONFIG)
    for layer in _layers(transaction, "config", scope):
        config |= layer
    return config


def mode_in_force(transaction: Transaction, scope: Subject) -> str:
    modes: list[str] = ["READWRITE", *(layer["mode"] for layer in _layers(transaction, "mode", scope))]
    return "READONLY_OVERRIDE" if "READONLY_OVERRIDE" in modes else modes[-1]


def follow_alias(transaction: Transaction, subject: Subject) -> Subject:
    alias = (transaction.settings.get("config", str(subject)) or {}).get("alias")
    return Subject.parse(alias, subject.context) if alias else subject


def require_writable(transaction: Transaction, scope: Subject) -> str:
    """The mode in force, if it allows changes."""
    mode = mode_in_force(transaction, scope)
    if mode not in ("READWRITE", "IMPORT"):
        raise Refusal(Code.NOT_PERMITTED, f"Subject {scope} is in read-only mode")
    return mode


def require_unowned(transaction: Transaction, subject: Subject, action: str) -> None:
    if owners := transaction.contracts.owners(str(subject)):
        raise Refusal(
            Code.NOT_PERMITTED,
            f"Subject {subject} belongs to the contract {owners[0]}, so you cannot {action} here; "
            "change the contract and run `registry push`",
        )


def put_setting(transaction: Transaction, setting: Setting) -> None:
    before = transaction.settings.get(setting.kind, setting.scope)
    if setting.value != before:
        transaction.settings.put(setting)
        transaction.audit.record(f"{setting.kind}.set", setting.scope, before=before, after=setting.value)


def remove_setting(transaction: Transaction, kind: str, scope: Subject) -> Document | None:
    before = transaction.settings.get(kind, str(scope))
    if before is not None:
        transaction.settings.remove(kind, str(scope))
        transaction.audit.record(f"{kind}.delete", str(scope), before=before)
    return before


def as_stored(config: Document) -> Document:
    """A request calls the level `compatibility`; everything else calls it `compatibilityLevel`."""
    return {LEVEL if name == "compatibility" else name: value for name, value in config.items()}


def update_config(transaction: Transaction, scope: Subject, changes: Document) -> None:
    require_writable(transaction, scope)
    scope.require_configurable()
    if alias := changes.get("alias"):
        Subject.parse(alias, scope.context).require_registrable()
    before = transaction.settings.get("config", str(scope)) or {}
    after = {name: value for name, value in (before | as_stored(changes)).items() if value != {}}
    if after != before:
        require_unowned(transaction, scope, "change its config")
        if after:
            put_setting(transaction, Setting("config", str(scope), after))
        else:
            remove_setting(transaction, "config", scope)


def delete_config(transaction: Transaction, scope: Subject) -> Document:
    """The config that was removed. The default context always has one."""
    require_writable(transaction, scope)
    require_unowned(transaction, scope, "delete its config")
    in_force = config_in_force(transaction, scope)
    removed = remove_setting(transaction, "config", scope)
    if scope == Subject():
        return in_force
    if removed is None:
        raise no_subject(scope)
    return removed
