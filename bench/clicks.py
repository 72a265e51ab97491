"""Click-stream rows: a pure function of the row number, written by Spark."""

import random

from datasets import TABLE, dataset

ROWS_PER_5_MB = 80_000
FILE_COUNT = 48
ROW_COUNT = FILE_COUNT * ROWS_PER_5_MB
FIRST_MICROS = 1_767_225_600_000_000  # The start of 2026.
MICROS_PER_ROW = 20_000


def _uniform(stream):
    """In [0, 1), and independent between streams."""
    return f"(pmod(xxhash64(id, '{stream}'), 1000000007) / 1000000007)"


def _skewed(stream, count):
    """In [0, count), with a chance that falls about as 1 / rank."""
    return f"(cast(pow({count + 1}, {_uniform(stream)}) AS int) - 1)"


def _pick(stream, words):
    literals = ", ".join(f"'{word}'" for word in words)
    return f"array({literals})[{_skewed(stream, len(words))}]"


def _columns():
    rng = random.Random(1)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(2000)]
    countries = "US IN DE GB BR FR JP CA ID MX ES IT AU NL PL TR KR SE AR ZA NG CH NO PT IE"
    browsers = ["Chrome", "Safari", "Edge", "Firefox", "Samsung Internet", "Opera"]
    uuid = "'(.{8})(.{4}).(.{3}).(.{3})(.{12})', '$1-$2-4$3-a$4-$5'"
    return {
        "event_id": f"regexp_replace(md5(string(id)), {uuid})",
        "ts": f"""timestamp_micros(
            {FIRST_MICROS} + bigint((id + {_uniform("ts")}) * {MICROS_PER_ROW}))""",
        "user_id": f"pmod(xxhash64({_skewed('user', 5_000_000)}), 1000000000)",
        "campaign_id": _skewed("campaign", 5000),
        "event_type": _pick("type", ["view", "scroll", "click", "search", "add_to_cart", "buy"]),
        "country": _pick("country", countries.split()),
        "device": _pick("device", ["android", "ios", "windows", "macos", "linux"]),
        "url": f"""concat('https://shop.example.com/', {_pick("section", words[:40])}, '/',
            {_pick("item", words)}, '-', {_skewed("sku", 1_000_000)},
            '?ref=', {_pick("ref", words[40:240])})""",
        "payload": f"""to_json(named_struct(
            'browser', {_pick("browser", browsers)},
            'version', 140 - {_skewed("version", 40)},
            'session', substr(md5(string(id div 500 * 64 + {_skewed("session", 64)})), 1, 16),
            'query', concat({_pick("first", words)}, ' ', {_pick("second", words)}),
            'scroll', int({_uniform("scroll")} * 100),
            'load_ms', 40 + {_skewed("load", 8000)}))""",
        "amount": f"""if({_uniform("paid")} < 0.3,
            double(round(pow(500, {_uniform("amount")}), 2)), NULL)""",
    }


def write_clicks(spark, row_count, file_count):
    """Creates TABLE in Spark's current catalog."""
    numbers = spark.session.range(row_count, numPartitions=file_count)
    rows = numbers.selectExpr(*(f"{value} AS {name}" for name, value in _columns().items()))
    rows.writeTo(TABLE).create()


@dataset("Click-stream as Spark writes it")
def clicks(bench, lake):
    write_clicks(bench.spark.use(lake), ROW_COUNT, FILE_COUNT)
