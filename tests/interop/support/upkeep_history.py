"""Random histories that also rewrite manifests, undo, roll back, remove orphans and verify."""

from support.history import History
from support.interleave import interleave


class UpkeepHistory(History):
    def run(self):
        self.append()
        for _ in range(self.rng.randint(1, 3)):
            for _ in range(self.rng.randint(2, 5)):
                self.step()
            self._choose(ACTIONS)(self)
        assert not self.table.stored_paths() - self.used_paths, "files were left behind"
        self.hooked("verify", self.table.name, "--deep")

    def _pauses(self):
        return dict.fromkeys(self.rng.choice([[], [], [1], [1, 2]]), self._interfere)

    def rewrite_manifests(self):
        command = ["rewrite-manifests", "--target-size", self.rng.choice([1, 6000, "8MiB"])]
        pauses = self._pauses()
        self._run(command, pauses)
        if not pauses:
            assert not self._run(command, {})["changed"], "a second run found more to do"

    def rewrite_and_undo(self):
        rng = self.rng
        command = ["compact", "--rewrite-all"]
        command += rng.choice([[], ["--commit-size", 1]]) + rng.choice([[], [], ["--migrate-spec"]])
        receipt = self._run(command, self._pauses())
        for _ in range(rng.choice([1, 1, 2])):
            for _ in range(rng.choice([0, 1, 1, 2])):
                rng.choice([self.step, self.append, self.upsert, self.rewrite_manifests])()
            receipt = self._undo(receipt["run"])

    def _values(self):
        return {serial: self.visible(values) for serial, (values, _) in self.rows.items()}

    def _undo(self, run):
        """Whatever comes of it, the rows must stay as the last other writer left them."""
        self.log.append("undo")
        last = {"values": self._values()}

        def interfere():
            self._interfere()
            last["values"] = self._values()

        pauses = {1: interfere} if self.rng.random() < 0.3 else {}
        receipt = interleave(self.hooked, ["undo", run], pauses, status=None)
        self.log.append(f"-> {receipt['status']} {receipt.get('error', '')}")
        self.catch_up()
        assert self._values() == last["values"], "the undo changed rows"
        assert "error" not in receipt or receipt["error"].startswith("cannot undo run"), receipt
        self.tally[f"undo: {receipt.get('method', receipt['status'])}"] += 1
        return receipt

    def roll_back_with_sinter(self):
        target = self.rng.choice(self.table.metadata["snapshots"])
        self._run(["rollback", "--snapshot", target["snapshot-id"], "--force"], {})
        assert self.table.head() == target

    def remove_orphans(self):
        self._run(["expire-snapshots", "--older-than", "0s", "--retain-last", 2], self._pauses())
        self.log.append("remove-orphans")
        self.hooked("remove-orphans", self.table.name, "--older-than", "0s", "--force")
        self.catch_up()
        assert not self.table.stray_paths()


ACTIONS = {
    UpkeepHistory.rewrite_and_undo: 6,
    UpkeepHistory.rewrite_manifests: 3,
    UpkeepHistory.roll_back_with_sinter: 1,
    UpkeepHistory.remove_orphans: 1,
}
