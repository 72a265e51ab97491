"""Parquet files that no Iceberg writer would produce, and tables made of them."""

import uuid

import pyarrow.parquet as pq
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from support.lake import local_path

NAME_MAPPING = "schema.name-mapping.default"


def new_path(lake):
    directory = lake.directory / "imported"
    directory.mkdir(exist_ok=True)
    return directory / f"{uuid.uuid4()}.parquet"


def write_arrow(lake, rows, **options):
    """Writes with PyArrow, without field ids unless the Arrow schema has them."""
    path = new_path(lake)
    pq.write_table(rows, path, store_schema=False, **options)
    return path


def write_groups(spark, lake, schema_text, rows):
    """Writes any Parquet schema with parquet-java. A dict is a group, and a list repeats."""
    jvm = spark.jvm
    parquet = jvm.org.apache.parquet

    def fill(group, values):
        for name, value in values.items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    fill(group.addGroup(name), item)
                elif isinstance(item, bytes):
                    group.add(name, parquet.io.api.Binary.fromConstantByteArray(item))
                else:
                    group.add(name, item)
        return group

    path = new_path(lake)
    schema = parquet.schema.MessageTypeParser.parseMessageType(schema_text)
    output = parquet.io.LocalOutputFile(jvm.java.io.File(str(path)).toPath())
    writer = parquet.hadoop.example.ExampleParquetWriter.builder(output).withType(schema).build()
    for row in rows:
        writer.write(fill(parquet.example.data.simple.SimpleGroup(schema), row))
    writer.close()
    return path


def create_mapped_table(lake, name, schema, **options):
    """An empty table whose name mapping has the names of its columns."""
    table = lake.catalog.create_table(name, schema, **options)
    with table.transaction() as transaction:
        transaction.set_properties({NAME_MAPPING: table.schema().name_mapping.model_dump_json()})
    return table


def register(table, path, partition=(), row_count=None):
    """Appends a file as it is, with no metrics and no check of its schema."""
    file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=f"file://{path}",
        file_format=FileFormat.PARQUET,
        partition=Record(*partition),
        record_count=row_count or pq.read_metadata(path).num_rows,
        file_size_in_bytes=path.stat().st_size,
    )
    file.spec_id = table.spec().spec_id
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(file)


def register_with_java(spark, name, path, row_count):
    """The same for an unpartitioned table that PyIceberg cannot write."""
    table = spark.java_table(name)
    file = spark.iceberg.DataFiles.builder(table.spec()).withPath(f"file://{path}")
    file = file.withFileSizeInBytes(path.stat().st_size).withRecordCount(row_count)
    table.newFastAppend().appendFile(file.build()).commit()


def rewrite_all(sinter, lake, name):
    """Rewrites every data file under full verification, and returns the Parquet files made."""
    before = lake.stored_files()
    sinter("compact", name, "--rewrite-all", "--verify", "full")
    made = sorted(path for path in lake.stored_files() - before if path.suffix == ".parquet")
    assert made, f"{name} was not rewritten"
    return made


def assert_refused(sinter, lake, name, message):
    """Compaction skips the table, naming a data file and the cause, and leaves no trace."""
    before = lake.stored_files(), lake.table(name).metadata_location
    receipt = sinter("compact", name, "--rewrite-all").stdout
    assert "skipped" in receipt and message in receipt
    assert any(local_path(file.file_path).name in receipt for file in lake.data_files(name))
    assert (lake.stored_files(), lake.table(name).metadata_location) == before
