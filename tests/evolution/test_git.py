"""`registry check` and `registry log` on real git repositories."""

import json
import shutil

import pytest

from tests.support.contract_files import HEAD, write
from tests.support.evolving import check, commit, git, orders, registry

RETYPED = {"currency": "number"}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    orders(tmp_path / "repo" / "schemas")
    commit(tmp_path / "repo")
    monkeypatch.chdir(tmp_path / "repo")
    return tmp_path / "repo"


def by_default(path="schemas"):
    done = registry("check", path)
    return done.status, (done.out + done.err).splitlines()[-1]


def test_a_ref_is_read_without_a_checkout(repo, monkeypatch):
    orders(repo / "schemas", fields=RETYPED, version="1.1.0")
    assert check("schemas", "git:main").finding("type_changed")["file"] == "schemas/order.avsc"
    monkeypatch.chdir("schemas")
    assert check(".", "git:HEAD").named("type_changed") == ["billing-invoicer"]
    assert check("orders.yaml", "git:HEAD").named("type_changed") == ["billing-invoicer"]


def test_the_default_base(repo):
    assert by_default() == (
        2,
        "error: there is no previous commit to compare with; fetch the history, or pass --against",
    )
    orders(repo / "schemas", fields=RETYPED, version="1.1.0")
    status, conclusion = by_default()
    assert (status, "the merge base with main" in conclusion) == (1, True)

    git(repo, "switch", "--create", "feature")
    commit(repo)
    commit(repo)
    assert by_default()[0] == 1

    git(repo, "switch", "main")
    git(repo, "merge", "--no-ff", "--no-edit", "feature")
    git(repo, "clone", ".", clone := repo.parent / "clone")
    write(clone, {"build.log": "not tracked, and not among the contracts"})
    status, conclusion = by_default(clone / "schemas")
    assert (status, "the previous commit" in conclusion) == (1, True)

    git(repo, "clone", "--depth", "1", f"file://{repo}", shallow := repo.parent / "shallow")
    assert by_default(shallow / "schemas")[0] == 2


def test_a_first_contract_passes_and_a_deleted_one_does_not(repo):
    orders(repo / "more", contract_id="refunds", readers={})
    done = check("more", "git:HEAD")
    assert (done.status, done.json["contracts"][0]["old_version"], "has no contracts" in done.err) == (
        0,
        None,
        True,
    )
    (repo / "schemas" / "orders.yaml").unlink()
    assert check(".", "git:HEAD").codes[0] == "contract_deleted"


def test_moving_the_folder_hides_nothing(repo):
    (repo / "schemas").rename("contracts")
    orders(repo / "contracts", fields=RETYPED)
    assert check("contracts", "git:HEAD").named("type_changed") == ["billing-invoicer"]

    # Git sees no rename in a file that was rewritten, and the consumers' files are gone.
    shutil.rmtree("contracts")
    orders(repo / "contracts", fields=RETYPED, readers={}, version="2.0.0", description="Words. " * 200)
    commit(repo)
    assert check("contracts", "git:HEAD^").named("break_unacknowledged") == ["billing-invoicer"]


def test_history_serves_transitive_levels_and_the_log(repo):
    def version(file, minor, name, aliases):
        schema = {"type": "record", "name": name, "aliases": aliases, "fields": []}
        keys = {
            "contract_id": "c",
            "version": f"1.{minor}.0",
            "owner": "o",
            "compatibility": "BACKWARD_TRANSITIVE",
        }
        write(repo, {file: json.dumps(keys | {"schema": schema}, indent=1)})

    version("schemas/first name.yaml", 0, "A", [])
    commit(repo)
    git(repo, "mv", "schemas/first name.yaml", "schemas/é*.yaml")
    commit(repo)
    version("schemas/é*.yaml", 1, "B", ["A"])
    commit(repo)
    version("schemas/é*.yaml", 2, "C", ["B"])
    assert "version 1.0.0" in check("schemas", "git:HEAD").finding("not_backward_compatible")["message"]
    for arguments in (("c", "schemas"), ("schemas/é*.yaml",)):
        versions = registry("log", *arguments, "--format", "json").json["versions"]
        assert [(each["version"], each["required_bump"]) for each in versions] == [
            ("1.2.0", "minor"),
            ("1.1.0", "minor"),
            ("1.0.0", "none"),
        ]
    assert "did you mean 'orders'" in registry("log", "order", "schemas").err


def test_a_linked_schema_is_followed(repo):
    git(repo, "mv", "schemas/order.avsc", "shared.avsc")
    (repo / "schemas" / "order.avsc").symlink_to("../shared.avsc")
    commit(repo)
    orders(repo / "schemas", fields=RETYPED)
    assert check("schemas", "git:HEAD").codes == ["type_changed", "version_edited"]


@pytest.mark.parametrize(
    "ref", ["nowhere", "--output=made", "$(touch made)", "HEAD; touch made", "HEAD\nHEAD"]
)
def test_a_ref_is_only_ever_a_ref(repo, ref):
    done = check("schemas", f"git:{ref}")
    assert (done.status, "git has no commit" in done.err, list(repo.glob("made*"))) == (2, True, [])


def test_an_import_from_a_shared_folder_is_read_at_the_ref(repo):
    def money(kind):
        return {"common/money.proto": f'syntax = "proto3"; message Money {{ {kind} cents = 1; }}'}

    price = 'syntax = "proto3"; import "common/money.proto"; message Price { Money net = 1; }'
    write(repo, money("int32") | {"prices/p.proto": price, "prices/c.yaml": HEAD + "schema: p.proto"})
    commit(repo)
    assert check("prices", "git:HEAD").codes == []
    write(repo, money("string"))
    assert check("prices", "git:HEAD").codes == ["type_changed", "version_edited"]


@pytest.mark.parametrize("path", ["schemas", "schemas/orders.yaml"])
@pytest.mark.parametrize(
    "damage",
    [
        {"order.avsc": "{"},
        {"billing-invoicer.yaml": "consumer: ["},
        {"_defaults.yaml": "required: [description]"},
        {"twin.yaml": HEAD + "schema: order.avsc"},
        {"twin.yaml": HEAD.replace("orders", "other") + "topic: orders\nschema: order.avsc"},
    ],
)
def test_a_base_that_does_not_load_can_be_mended_and_hides_no_break(repo, path, damage):
    write(repo / "schemas", damage)
    commit(repo)
    write(repo, {"schemas/sample.json": "{}"})
    commit(repo)
    shutil.rmtree("schemas")
    orders(repo / "schemas")
    done = check(path, "git:HEAD")
    assert (done.status, done.codes, "as it last loaded" in done.err) == (0, [], True)
    orders(repo / "schemas", fields=RETYPED, readers={}, version="2.0.0")
    (repo / "schemas" / "billing-invoicer.yaml").unlink()
    assert check(path, "git:HEAD").named("break_unacknowledged") == ["billing-invoicer"]


def test_what_was_merged_beside_a_faulty_file_counts(repo):
    write(repo, {"schemas/order.avsc": "{"})
    commit(repo)
    orders(repo / "schemas" / "refunds", contract_id="refunds", readers={})
    commit(repo)
    orders(repo / "schemas")
    orders(repo / "schemas" / "refunds", fields=RETYPED, contract_id="refunds", readers={})
    assert check("schemas", "git:HEAD").codes == ["type_changed", "version_edited"]


def test_a_file_that_was_damaged_as_it_moved_keeps_its_past(repo):
    git(repo, "mv", "schemas/orders.yaml", "schemas/moved.yaml")
    write(repo, {"schemas/moved.yaml": "contract_id: ["})
    commit(repo)
    orders(repo / "schemas", fields=RETYPED)
    (repo / "schemas" / "orders.yaml").replace("schemas/moved.yaml")
    assert check("schemas", "git:HEAD").codes == ["type_changed", "version_edited"]


def test_a_file_that_never_loaded_is_named_in_the_report(repo):
    write(repo, {"schemas/new.yaml": "contract_id: ["})
    commit(repo)
    write(repo, {"schemas/new.yaml": HEAD.replace("orders", "new") + "schema: order.avsc"})
    status, out, _ = registry("check", "schemas", "--against", "git:HEAD")
    assert status == 0
    assert out.endswith("with nothing for schemas/new.yaml, which did not load: 1 passed, 1 unchanged.\n")


def test_a_shallow_clone_cannot_stand_in_for_a_faulty_base(repo):
    write(repo, {"schemas/order.avsc": "{"})
    commit(repo)
    git(repo, "clone", "--depth", "1", f"file://{repo}", shallow := repo.parent / "shallow")
    done = check(orders(shallow / "schemas"), "git:HEAD")
    assert (done.status, "at git:HEAD" in done.err, "fetch the history" in done.err) == (2, True, True)
