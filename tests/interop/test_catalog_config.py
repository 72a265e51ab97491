"""Finding the catalog from flags, sinter.yaml, .pyiceberg.yaml and the environment."""

import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.utils.config import Config

from support.mock_server import MockServer, Reply


@pytest.fixture
def places(tmp_path):
    """places(NAME) gives the URI of a database that has every catalog name of these tests."""

    def place(name):
        uri = f"sqlite:///{tmp_path}/{name}.db"
        for catalog in "default", "prod", "my-lake":
            SqlCatalog(catalog, uri=uri).create_namespace_if_not_exists("db")
        return uri

    return place


@pytest.fixture
def bare(driver):
    return driver("sinter")


def found(program, *flags, **options):
    catalog = program.json("connect", *flags, **options)["catalog"]
    return catalog["name"], catalog["endpoint"]


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("catalog:\n  default:\n    uri: {a}\n", {}),
        ("Catalog:\n  DEFAULT:\n    URI: '{a}'  # a comment\n", {}),
        ("default-catalog: prod\ncatalog:\n  default:\n    uri: {a}\n  prod:\n    uri: {b}\n", {}),
        ("catalog:\n  default:\n    uri: {a}\n", {"PYICEBERG_CATALOG__DEFAULT__URI": "{b}"}),
        ("catalog:\n  default:\n    uri: {a}\n", {"pyiceberg_catalog__default__type": "SQL"}),
        (
            "catalog:\n  default:\n    uri: {a}\n",
            {"PYICEBERG_DEFAULT_CATALOG": "my-lake", "PYICEBERG_CATALOG__MY_LAKE__URI": "{b}"},
        ),
    ],
)
def test_chooses_what_pyiceberg_chooses(text, variables, places, bare, monkeypatch):
    uris = {"a": places("a"), "b": places("b")}
    (bare.home / ".pyiceberg.yaml").write_text(text.format(**uris))
    monkeypatch.setenv("PYICEBERG_HOME", str(bare.home))
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(**uris))

    config = Config()
    name = config.get_default_catalog_name()
    assert found(bare) == (name, config.get_catalog_config(name)["uri"])


def test_first_file_found_is_the_only_one_read(places, bare, tmp_path):
    folders = {name: tmp_path / name for name in ("special", "user")} | {"current": bare.home}
    for name, folder in folders.items():
        folder.mkdir(exist_ok=True)
        (folder / ".pyiceberg.yaml").write_text(f"catalog:\n  default:\n    uri: {places(name)}\n")
    env = {"PYICEBERG_HOME": folders["special"], "HOME": folders["user"]}
    for name, folder in folders.items():
        assert found(bare, env=env) == ("default", places(name))
        (folder / ".pyiceberg.yaml").unlink()
    assert "no catalog is configured" in bare("connect", status=2, env=env).stderr


def test_flags_beat_variables_which_beat_sinter_yaml_which_beats_pyiceberg_yaml(places, bare):
    (bare.home / ".pyiceberg.yaml").write_text(f"catalog:\n  prod:\n    uri: {places('a')}\n")
    (bare.home / "own.yaml").write_text(f"catalogs:\n  prod:\n    uri: {places('b')}\n")
    env = {"PYICEBERG_CATALOG__PROD__URI": places("c")}
    own = "--config", "own.yaml"

    assert found(bare) == ("prod", places("a"))
    assert found(bare, *own) == ("prod", places("b"))
    assert found(bare, *own, env=env) == ("prod", places("c"))
    assert found(bare, *own, "--catalog=prod", "--uri", places("d"), env=env)[1] == places("d")


def test_nested_keys_and_variables_become_dotted_properties(rest_lake, bare):
    text = f"""
        catalog:
          default:
            uri: {rest_lake.proxy.url}
            header.X-Flat: 007
            auth:
              type: basic
              basic:
                username: me
    """
    (bare.home / ".pyiceberg.yaml").write_text(text)
    env = {
        "PYICEBERG_CATALOG__DEFAULT__AUTH__BASIC__PASSWORD": "a=b",
        "PYICEBERG_CATALOG__DEFAULT__HEADER__X_FROM_ENV": "No",
    }
    bare("connect", rest_lake.fragmented(), env=env)
    headers = rest_lake.proxy.requests[0].headers
    assert (headers["x-flat"], headers["x-from-env"]) == ("007", "No")
    assert headers["authorization"] == "Basic bWU6YT1i"


def test_uri_of_another_kind_is_never_mixed_into_a_configured_catalog(lake, bare):
    glue = "catalog:\n  default:\n    type: glue\n    glue.endpoint: http://127.0.0.1:9\n"
    (bare.home / ".pyiceberg.yaml").write_text(glue)
    assert found(bare, "--uri", lake.uri) == (lake.name, lake.uri)
    assert "glue" in bare("connect", "--catalog=default", "--uri", lake.uri, status=2).stderr
    assert "empty" in bare("connect", "--uri=", status=2).stderr


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("catalog:\n  a:\n    uri: x\n  b:\n    uri: y\n", [], "--catalog: a, b"),
        ("catalog:\n  a:\n    uri: x\n", ["--catalog=b"], "no catalog named 'b'"),
        ("catalog:\n  a:\n    url: x\n", [], "no 'uri' (but has 'url')"),
        ("catalog:\n  uri: x\n", [], ".pyiceberg.yaml:2:3: 'uri' must be a catalog's name"),
        ("catalog:\n  a:\n    uri: x\n    uri: y\n", [], ".pyiceberg.yaml:4:5: the key 'uri'"),
        ("catalog:\n  a:\n    token: 'hunter2\n", [], ".pyiceberg.yaml:4:1: "),
        ("catalog:\n  a:\n    uri: mysql://me:hunter2@db\n", [], "must start with sqlite:///"),
        ("catalog:\n  a:\n    uri: http:///?token=hunter2\n", [], "takes no query"),
        ("catalog:\n  a:\n    type: dynamodb\n", [], "'dynamodb' is not supported"),
    ],
)
def test_mistakes_are_explained(text, flags, message, bare):
    (bare.home / ".pyiceberg.yaml").write_text(text)
    errors = bare("connect", *flags, status=2).stderr
    assert message in errors
    assert "hunter2" not in errors


def test_a_path_with_three_slashes_and_a_name_in_sparks_style_get_a_hint(lake, bare, sinter):
    assert lake.uri in bare("connect", "--uri", lake.uri.replace("////", "///"), status=1).stderr
    assert "leave the catalog's name out" in sinter("compact", f"{lake.name}.db.t", status=1).stderr


@pytest.mark.parametrize(
    ("reply", "properties", "message"),
    [
        (Reply(body="<html>"), ["type=glue", "glue.endpoint={url}"], "the answer from {url}"),
        (
            Reply(400, {"error": {"message": "unknown realm"}}),
            ["uri={url}", "credential=me:hunter2"],
            "{url}/v1/oauth/tokens answered 400: unknown realm",
        ),
    ],
)
def test_an_unexpected_answer_is_reported_with_its_source(reply, properties, message, bare):
    with MockServer(lambda _: reply) as server:
        flags = [f"--property={each.format(url=server.url)}" for each in properties]
        assert message.format(url=server.url) in bare("connect", *flags, status=1).stderr
