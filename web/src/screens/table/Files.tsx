import { useState } from "preact/hooks";
import type { Partition, Scan } from "../../api/lake";
import type { Step } from "../../api/work";
import { ago, bytes, count, plural, sum } from "../../lib/format";
import { useParams } from "../../lib/router";
import { Histogram, SplitBar, Swatch } from "../../ui/charts";
import { Filter, type Choice } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Empty } from "../../ui/states";

const SMALL_SHARE = 0.75;
const OVERSIZED_SHARE = 1.8;

export function FileSizes({ scan }: { scan: Scan }) {
  const target = scan.target_file_size_bytes;
  const bars = [...scan.file_size_limits, null].map((under_bytes) => {
    const found = scan.file_sizes.find((one) => one.under_bytes === under_bytes);
    const { files = 0, bytes: size = 0 } = found ?? {};
    const mean = size / files;
    return {
      label: under_bytes == null ? "Larger" : `< ${bytes(under_bytes)}`,
      value: files,
      note: bytes(size),
      color:
        mean < SMALL_SHARE * target ? "amber" : mean > OVERSIZED_SHARE * target ? "violet" : "teal",
    };
  });
  return (
    <Card title="File sizes" about={`Live data files. The target is ${bytes(target)}.`}>
      {scan.data_files ? (
        <Histogram bars={bars} format={count} />
      ) : (
        <Empty title="No data files">They appear after the first write.</Empty>
      )}
      <div class="legend">
        <span>
          <Swatch color="amber" />
          Small
        </span>
        <span>
          <Swatch color="teal" />
          Near the target
        </span>
        <span>
          <Swatch color="violet" />
          Oversized
        </span>
      </div>
    </Card>
  );
}

/** The names of the partitions that the plan rewrites. */
export const partitionsIn = (steps: Step[]) =>
  new Set(steps.flatMap((step) => step.partitions ?? []).map(({ name }) => name));

export function Coverage({ scan, steps }: { scan: Scan; steps: Step[] }) {
  const planned = sum(
    steps.filter((step) => step.operation === "compact"),
    (step) => step.input_bytes,
  );
  const next = Math.min(planned, scan.compactable_bytes);
  const parts = [
    {
      label: "Already compacted, or needs none",
      value: scan.data_bytes - scan.compactable_bytes,
      color: "teal",
    },
    { label: "In scope of the next compaction", value: next, color: "amber" },
    { label: "Left for a later one", value: scan.compactable_bytes - next, color: "slate" },
  ];
  return (
    <Card
      title="Compaction"
      about={`${count(scan.compactable_files)} of ${plural(scan.data_files, "data file")} can be compacted.`}
    >
      <SplitBar parts={parts} format={bytes} />
    </Card>
  );
}

const MEASURES = {
  surplus_files: "Surplus files",
  data_files: "Data files",
  delete_files: "Delete files",
  data_bytes: "Size",
};

type Measure = keyof typeof MEASURES;

export const partitionName = (partition: Partition) => partition.name || "Unpartitioned";

export function HeatMap({
  partitions,
  total,
  planned,
}: {
  partitions: Partition[];
  total: number;
  planned: Set<string>;
}) {
  const [params, set] = useParams();
  const measure = (
    Object.hasOwn(MEASURES, params.heat ?? "") ? params.heat : "surplus_files"
  ) as Measure;
  const [pointed, setPointed] = useState(0);
  const cells = [...partitions].sort((a, b) =>
    a.name.localeCompare(b.name, "en", { numeric: true }),
  );
  const most = Math.max(...cells.map((cell) => cell[measure]), 0);
  const heat = (value: number) => (value ? 25 + 75 * Math.sqrt(value / most) : 0);
  const shown = cells[pointed];
  const step = (event: KeyboardEvent) => {
    const by = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
    setPointed(Math.min(Math.max(pointed + by, 0), cells.length - 1));
  };
  return (
    <Card
      title="Partition heat map"
      about={
        cells.length < total
          ? `The first ${count(cells.length)} of ${count(total)} partitions in the order of the list below`
          : `${plural(total, "partition")}, by name`
      }
      actions={
        <Filter
          label="Colour by"
          value={measure}
          onChange={(heat) => set({ heat })}
          choices={Object.entries(MEASURES) as Choice[]}
        />
      }
    >
      <div
        class={cells.length > 120 ? "heat dense" : "heat"}
        role="img"
        aria-label="Partitions. Arrow keys step through them."
        tabIndex={0}
        onKeyDown={step}
      >
        {cells.map((cell, index) => (
          <span
            class={`${planned.has(cell.name) ? "planned" : ""} ${index === pointed ? "pointed" : ""}`}
            style={{ "--heat": `${heat(cell[measure])}%` }}
            onPointerEnter={() => setPointed(index)}
          />
        ))}
      </div>
      {shown && (
        <p aria-live="polite">
          <b class="name">{partitionName(shown)}</b>{" "}
          <span class="muted">
            {plural(shown.data_files, "data file")}, {count(shown.surplus_files)} surplus ·{" "}
            {plural(shown.delete_files, "delete file")} · {bytes(shown.data_bytes)}
            {shown.last_write_at && ` · written ${ago(shown.last_write_at)}`}
          </span>
        </p>
      )}
      <div class="legend">
        <span>
          <Swatch color="line" />
          None
        </span>
        {most > 0 && (
          <span>
            <Swatch color="orange" />
            {measure === "data_bytes" ? bytes(most) : count(most)}
          </span>
        )}
        <span>• In the next run</span>
      </div>
    </Card>
  );
}
