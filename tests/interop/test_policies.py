"""Policies, holds and stored sources from the command line, on both kinds of state store."""

import json
import re

import pyarrow as pa
import pytest

from support.environment import ROOT
from support.lean_table import LeanTable, fragmented, make_rows
from support.loop import set_policies
from support.program import finish

POLICIES = """\
policies:
  presets:
    night:
      windows: ["Mon-Fri 22:00-06:00", "Sat,Sun"]
      time_zone: Europe/Berlin
  lake:
    grace: 36h
    properties:
      write.metadata.metrics.default: none
  namespaces:
    db:
      preset: night
  tables:
    db.t:
      mode: approve
      expire_snapshots:
        older_than: 2d
    "db.tmp_*":
      exclude: 'Zoë''s "scratch": #1'
"""


@pytest.fixture(
    params=["sqlite", pytest.param("postgresql", marks=pytest.mark.xdist_group("postgresql"))]
)
def program(request, driver, lake):
    if request.param == "sqlite":
        return driver("sinter_hooked", *lake.flags)
    state = request.getfixturevalue("postgresql_state")
    return driver("sinter_hooked", "--state", state, *lake.flags)


@pytest.fixture
def write(tmp_path):
    def write(text, name="sinter.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def settings(program, table, *flags):
    return program.json("policy", "show", table, *flags)["tables"][0]["settings"]


def test_show_says_where_each_value_comes_from(sinter, write):
    found = settings(sinter, "db.t", "--config", write(POLICIES))
    assert found["grace"] == {"value": 36 * 3_600_000, "text": "36h", "origin": "lake"}
    assert found["mode"]["origin"] == "table db.t"
    assert found["compact.windows"]["preset"] == "night"
    assert found["chunk.size"] == {"value": 10**11, "text": "100GB", "origin": "default"}
    assert found["properties.write.metadata.metrics.default"]["value"] == "none"
    text = sinter("policy", "show", "db.new", "--config", write(POLICIES)).stdout
    assert re.search(r"time_zone +Europe/Berlin +namespace db, preset night", text)
    assert not sinter.json("policy", "show", "db.t")["tables"][0]["assigned"]


def test_diff_apply_export_and_history(program, lake, write):
    for name in ["db.t", "db.u"]:
        lake.create(name, [pa.table({"id": [1]})])
    program("policy", "apply", write(POLICIES), "--dry-run")
    assert program.json("policy", "history")["revisions"] == []
    assert program.json("policy", "apply", write(POLICIES), "--note=first")["revision"] == 1
    assert settings(program, "db.tmp_1")["exclude"]["value"] == 'Zoë\'s "scratch": #1'

    exported = write(program("policy", "export").stdout, "exported.yaml")
    assert program.json("policy", "apply", exported)["changes"] == []
    as_json = write(json.dumps({"policies": program.json("policy", "export")["policies"]}))
    assert program.json("policy", "diff", as_json)["changes"] == []

    shorter = write(POLICIES.replace("2d", "1d").replace("36h", "1.5d"))
    diff = program.json("policy", "diff", shorter)
    assert [change["to"] for change in diff["changes"]] == ["1.5d", "1d"]
    change = {"key": "expire_snapshots.older_than", "from": "2d", "to": "1d"}
    change |= {"origin": "table db.t", "deletes_more": True}
    assert diff["tables"] == [{"table": "db.t", "changes": [change]}]
    assert "2d -> 1d (may delete more)" in program("policy", "diff", shorter).stdout
    unset = write(POLICIES.replace("2d", "none").replace("grace", "cooldown"), "unset.yaml")
    changes = program.json("policy", "diff", unset)["tables"][0]["changes"]
    assert {each["key"]: "deletes_more" in each for each in changes} == {
        "cooldown": False,
        "grace": False,
        "expire_snapshots.older_than": True,
    }
    assert settings(program, "db.t", "--config", shorter)["grace"]["text"] == "1.5d"

    assert "diff again" in program("policy", "apply", shorter, "--revision=0", status=1).stderr
    program("policy", "apply", write("prices:\n", "other.yaml"), status=2)
    rivals = [program.start("policy", "apply", shorter, "--revision=1") for _ in range(3)]
    assert sum("Stored" in finish(rival, status=None).stdout for rival in rivals) == 1
    history = program.json("policy", "history")["revisions"]
    assert [(each["revision"], each["note"]) for each in history] == [(2, None), (1, "first")]
    assert program("policy", "export", "--revision=1").stdout == exported.read_text()


def test_a_hold_stops_operations_until_it_expires_or_is_released(program, lake):
    def compact(*flags, **options):
        return program.json("compact", "db.t", *flags, **options)["tables"][0]

    fragmented(lake)
    program("hold", "db.t", status=2)
    program("hold", "db.t", "--reason=x", "--until=2001-01-01T00:00:00Z", status=2)
    assert "no table matching" in program("hold", "db.typo", "--reason=x").stderr
    assert not program("hold", "db.t", "--reason=it's a backfill", "--for=1h").stderr
    assert "it's a backfill" in json.dumps(compact())
    program("verify", "db.t")

    later = {"SINTER_HOOK_CLOCK_OFFSET_MS": 3_700_000}
    program("hold", "db.*", "--all-catalogs", "--reason=audit")
    listed = program.json("hold", env=later)["holds"]
    assert [hold["tables"] for hold in listed] == ["db.typo", "db.*"]
    assert "audit" in json.dumps(compact(env=later))
    assert len(lake.data_files("db.t")) == 5
    program("hold", "db.u", "--release", "--dry-run", status=1)
    program("hold", "db.t", "db.u", "--release", status=1)
    program("hold", "db.t", "--release", "--dry-run")
    program("hold", "db.*", "--release", status=1)
    program("hold", "db.*", "--all-catalogs", "--release")
    assert compact("--dry-run", env=later)["rewritten_data_files"] == 5
    program("hold", "db.t", "--release")
    assert compact()["status"] == "done"


def test_a_hold_on_a_service_holds_by_any_of_its_names(rest_lake, driver):
    name = rest_lake.fragmented()
    sinter = driver("sinter", *rest_lake.flags)
    other = sinter.with_flags("--catalog", "another-name", *sinter.flags[2:])
    sinter("hold", name, "--reason=audit")
    assert "audit" in other("compact", name).stdout
    assert other.json("why", name)["status"] == "held"
    other("hold", name, "--release")
    assert sinter.json("hold")["holds"] == []


def test_names_that_lead_nowhere_are_warned_of(sinter, lake, write):
    fragmented(lake)
    scopes = {name: {"mode": "approve"} for name in (lake.name.upper(), "other", "prdo")}
    tables = {name: {"exclude": "legal"} for name in ("db.t", "db.typo", "db.tmp_*")}
    document = {"policies": {"catalogs": scopes, "tables": tables}}
    config = write(json.dumps(document | {"catalogs": {"other": {"uri": "sqlite:///other.db"}}}))
    (warning,) = sinter("maintain", "db.t", "--config", config).stderr.splitlines()
    assert "'prdo'" in warning and f"'{lake.name}'" in warning
    catalog, table = sinter("policy", "diff", config).stderr.splitlines()
    assert catalog == warning and "table db.typo covers no table" in table


def test_a_misnamed_exclusion_is_warned_of_where_it_would_have_mattered(sinter, lake, write):
    def warned(*command):
        lines = sinter(*command, "--config", config).stderr.splitlines()
        return {line.split("policy for ")[1].split(" covers")[0] for line in lines}

    lake.create("db.t", [pa.table({"id": [1]})])
    names = ["db.t", "db.T", f"{lake.name}.db.t", "db.typo", "other.t"]
    scopes = {"tables": names, "namespaces": ["db", "DB", "other"]}
    policies = {key: {name: {"exclude": "legal"} for name in scopes[key]} for key in scopes}
    config = write(json.dumps({"policies": policies}))
    near = {"table db.T", f"table {lake.name}.db.t", "namespace DB"}
    assert warned("maintain", "db.t") == near
    assert warned("plan", "db.*") == near | {"table db.typo"}


def test_a_hold_covers_a_name_in_any_case(sinter, lake):
    fragmented(lake)
    sinter("hold", "DB.T", "--reason", "audit")
    assert sinter.json("why", "db.t")["status"] == "held"


def test_diff_marks_a_lifted_exclusion_and_a_retention_that_a_property_shortens(
    sinter, lake, write
):
    def policies(**scope):
        return write(json.dumps({"policies": {"lake": scope}}))

    fragmented(lake)
    age, count = "history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep"
    sinter("policy", "apply", policies(exclude="legal", properties={age: 900, count: 9}))
    diff = sinter.json("policy", "diff", policies(properties={age: 80, count: 10, "other": 1}))
    marked = [each["key"] for each in diff["tables"][0]["changes"] if "deletes_more" in each]
    assert marked == ["exclude", f"properties.{age}"]


def test_an_exclusion_stops_a_named_operation_and_a_window_does_not(sinter, lake, write):
    fragmented(lake)
    excluded = write("policies: {namespaces: {db: {exclude: another team's}}}")
    assert "another team's" in sinter("compact", "db.t", "--config", excluded).stdout
    assert len(lake.data_files("db.t")) == 5
    shut = write("policies: {lake: {mode: observe, windows: 'Sun 03:00-03:01'}}")
    sinter("compact", "db.t", "--config", shut)
    assert len(lake.data_files("db.t")) == 1


TEN_DAYS_ON = {"SINTER_HOOK_CLOCK_OFFSET_MS": 10 * 86_400_000}


def with_history(lake):
    table = LeanTable(lake, "t")
    for serial in range(4):
        table.append(make_rows([serial]))
    return table


def test_a_named_operation_takes_what_is_left_out_from_the_policy(hooked, lake):
    def expire(*flags):
        return hooked.json("expire-snapshots", "db.t", *flags, env=TEN_DAYS_ON)["tables"][0]

    table = with_history(lake)
    set_policies(hooked, {"tables": {"db.other": {"grace": "1h"}}})
    uncovered = expire("--dry-run")
    assert uncovered["expired_snapshots"] and "from_policy" not in uncovered

    set_policies(hooked, {"lake": {"expire_snapshots": {"older_than": "30d", "retain_last": 3}}})
    assert expire()["status"] == "nothing-to-do" and len(table.refresh().snapshots) == 4
    assert re.search(r"from policy +--older-than 30 d", hooked("expire-snapshots", "db.t").stdout)

    shorter = expire("--older-than", "1d")
    assert shorter["from_policy"] == {"retain_last": 3, "grace_ms": 86_400_000}
    assert len(table.refresh().snapshots) == 3
    assert shorter["condemned_files"] and not shorter["deleted_files"]
    assert expire("--older-than", "1d", "--retain-last", 1, "--grace", 0)["deleted_files"]
    assert len(table.refresh().snapshots) == 1


def test_a_named_order_replaces_the_policys(sinter, lake):
    def compact(*flags):
        return sinter.json("compact", "db.t", "--dry-run", *flags)["tables"][0]

    fragmented(lake)
    set_policies(sinter, {"lake": {"compact": {"sort_by": ["key"], "verify": "full"}}})
    assert compact()["ordering"].startswith("sort(key")
    assert compact("--zorder-by", "key, region")["ordering"].startswith("zorder(")
    assert compact("--no-sort")["from_policy"] == {"verify": "full"}


@pytest.mark.parametrize(
    ("scope", "reason"),
    [
        ({"preset": "keep_everything"}, "turns"),
        ({"properties": {"history.expire.max-snapshot-age-ms": 10**10}}, "does not have yet"),
    ],
)
def test_a_bare_cleanup_skips_a_table_whose_policy_deletes_nothing(hooked, lake, scope, reason):
    table = with_history(lake)
    set_policies(hooked, {"lake": scope})
    for command in "expire-snapshots", "remove-orphans":
        (receipt,) = hooked.json(command, "db.t", env=TEN_DAYS_ON)["tables"]
        assert receipt["status"] == "skipped" and reason in receipt["skipped"][0]["reason"]
    assert len(table.refresh().snapshots) == 4
    hooked("expire-snapshots", "db.t", "--older-than", "1d", env=TEN_DAYS_ON)
    assert len(table.refresh().snapshots) == 1


def test_a_stored_source_opens_by_name_and_hides_its_secrets(program, lake):
    fragmented(lake)
    name = lake.name
    program("connect", "--save", "--property=s3.secret-access-key=hunter2")
    bare = program.with_flags(*program.flags[: -len(lake.flags)])
    listed = bare("connect", "--list", "--json").stdout
    assert "s3.secret-access-key" in listed and "hunter2" not in listed
    assert bare.json("compact", "db.t", "--catalog", name)["tables"][0]["status"] == "done"
    bare("connect", "--forget", "--catalog", name)
    bare("compact", "db.t", "--catalog", name, status=2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("policies", "polices", "1:1: unknown key 'polices'; did you mean 'policies'?"),
        ("grace", "graze", "7:5: unknown key 'graze'; did you mean 'grace'?"),
        ("older_than", "olderthan", "17:9: unknown key 'olderthan'; did you mean 'older_than'?"),
        ("        older", "      older", "17:7: unknown key 'older_than' here; indent it below"),
        ("36h", "36h\n    grace: 1h", "8:5: the key 'grace' is repeated (first on line 7)"),
        ("2d", "2d\n        older-than: 1d", "18:9: the key 'older-than' is repeated"),
        ("36h", "36", "7:5: grace: '36' is not a duration"),
        ("36h", "", "7:5: 'grace' has no value"),
        ("approve", "aprove", "15:7: 'mode' cannot be 'aprove'; did you mean 'approve'?"),
        ("metadata.metrics.default: none", "target-file-size-bytes: 512MB", "9:7: write.target-"),
        ("write.metadata.metrics.default: none", "gc.enabled: yes", "only true or false"),
        ("metadata.metrics.default: none", "parquet.compression-codec: zsdt", "choose zstd"),
        ("preset: night", "preset: nite", "12:7: unknown preset 'nite'"),
        ("time_zone: Europe/Berlin", "preset: night", "5:7: the preset 'night' builds on itself"),
        ("Berlin", "Berlim", "5:7: time_zone: no time zone 'Europe/Berlim'"),
        ('"Sat,Sun"', "Sat,Sun 01:00-02:00", "4:7: windows: do the hours"),
        ("db.t:", "t:", "14:5: 't' is not a table name"),
        ("mode: approve", "exclude: true", "15:7: exclude: give the reason"),
        ("mode: approve", "budget: {tables: 1}", "15:16: a budget is for a whole run"),
        ("mode: approve", "remove_orphans: {older_than: 1h}", "must be at least 1 d"),
        ("mode: approve", "compact: {sort_by: a, zorder_by: b}", "choose one of"),
        ("mode: approve", "destination: trino://u:hunter2@h/c", "not a URI"),
        ("mode: approve", "destination: trno", "the destination of table db.t"),
    ],
)
def test_a_mistake_is_named_with_its_place(sinter, write, old, new, message):
    result = sinter("policy", "check", write(POLICIES.replace(old, new)), status=2)
    assert message in result.stderr and "hunter2" not in result.stderr


def test_a_typo_stops_commands_that_do_not_use_policies(sinter, write):
    config = write(POLICIES.replace("grace", "graze"))
    assert "sinter.yaml:7:5" in sinter("runs", "--config", config, status=2).stderr
    for section in ["prices: {nope: 1}", "workload: {nope: 1}"]:
        assert "unknown key 'nope'" in sinter("runs", "--config", write(section), status=2).stderr


def test_ordinary_variations_of_a_file_load_the_same(sinter, write):
    expected = settings(sinter, "db.tmp_1", "--config", write(POLICIES))
    for variation in [
        POLICIES.replace("\n", "\r\n"),
        POLICIES.encode("utf-8-sig"),
        POLICIES.replace("\n", "\r\n").encode("utf-16"),
        "---\n" + POLICIES.replace("\n", "  # note\n\n").rstrip(),
        POLICIES.replace("time_zone", "time-zone"),
    ]:
        assert settings(sinter, "db.tmp_1", "--config", write(variation)) == expected


def test_the_manual_has_every_key_and_a_valid_example(sinter, write):
    manual = (ROOT / "docs/policies.md").read_text()
    schema = sinter.json("policy", "keys")
    for name in [each["key"].split(".")[-1] for each in schema["keys"]] + list(schema["presets"]):
        assert f"{name}`" in manual
    sinter("policy", "check", write(re.search(r"```yaml\n(.*?)```", manual, re.S)[1]))
