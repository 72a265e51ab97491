"""Random histories of a table partitioned by date, in which old partitions expire."""

import datetime

from support.history import History
from support.lean_table import BY_REGION, FIELDS, KEY, SERIAL

DAY = 5
BY_DAY = {"source-id": DAY, "field-id": 1001, "name": "day", "transform": "identity"}
# Rows are 0, 10, 20 or 30 days old, so no cutoff below falls near one, even at midnight.
CUTOFF_DAYS = [5, 15, 25]


class DatedHistory(History):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.today = datetime.date.today()
        day = {"id": DAY, "name": "day", "type": "date", "required": False}
        self.table.set_fields([*FIELDS, day])
        self.table.update({"partition-specs": [{"spec-id": 0, "fields": [BY_DAY]}]})
        del self.steps[History.evolve_schema]
        self.steps[DatedHistory.evolve_spec] = self.steps.pop(History.evolve_spec)

    def _new_rows(self, keys):
        def day_of(key):
            return None if key is None else self.today - datetime.timedelta(key % 4 * 10)

        return [row | {DAY: day_of(row[KEY])} for row in super()._new_rows(keys)]

    def evolve_spec(self):
        if self.table.version > 1:
            self.table.set_partition_fields(self.rng.choice([[], [BY_DAY], [BY_DAY, BY_REGION]]))

    def maintain(self, may_interleave=True):
        if self.rng.random() < 0.3:
            self._run(["compact", "--min-input-files", 2], {})
        if not may_interleave:
            return
        days = self.rng.choice(CUTOFF_DAYS)
        self.log.append(f"expire-data {days}d")
        cutoff = self.today - datetime.timedelta(days)
        before = self.rows
        gone = {
            row.values[SERIAL]
            for row in self.table.scan()
            if (row.file.record["partition"].get("day") or cutoff) < cutoff
        }
        self.hooked("expire-data", self.table.name, "--older-than", f"{days}d")
        self._record(self.table.refresh().head(), before, gone=gone)
        self.tally["expired rows"] += len(gone)
