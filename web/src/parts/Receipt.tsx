/** What a run did, or in a preview would do. */
import type { Estimate, Omission, Receipt } from "../api/work";
import {
  bytes,
  count,
  dateTime,
  duration,
  money,
  NONE,
  plural,
  sentence,
  words,
} from "../lib/format";
import { DataTable } from "../ui/DataTable";
import { Code, Facts } from "../ui/layout";
import { Notice } from "../ui/states";

const MOST_FILES = 200;

/** A member's name gives its unit. */
export function figure(name: string, value: unknown): string {
  if (typeof value !== "number" || name.endsWith("_id")) return String(value);
  return name.endsWith("bytes")
    ? bytes(value)
    : name.endsWith("_ms")
      ? duration(value)
      : count(value);
}

export const labelOf = (name: string) =>
  words(name.replace(/_ms$|(?<=size)_bytes$/, "").replace(/records$/, "rows"));

/** One line for a list. */
export function effectOf(receipt: Receipt): string {
  const { before, after, error, reason, why } = receipt;
  const changes = ["data_files", "delete_files", "manifests", "snapshots"]
    .filter((key) => before?.[key] != null && after?.[key] != null && before[key] !== after[key])
    .map((key) => `${count(before?.[key])} → ${count(after?.[key])} ${key.replace("_", " ")}`);
  for (const verb of ["deleted", "condemned"]) {
    const size = receipt[`${verb}_bytes`];
    if (typeof size === "number" && size) changes.push(`${bytes(size)} ${verb}`);
  }
  if (Array.isArray(receipt.columns))
    changes.push(`statistics of ${plural(receipt.columns.length, "column")}`);
  return sentence(
    error ?? (changes.join(", ") || (reason ?? receipt.deferred?.[0]?.reason ?? why ?? "")),
  );
}

function BeforeAfter(receipt: Receipt) {
  const {
    before = {},
    after = {},
    rewritten_data_files: taken,
    estimated_data_files: made,
  } = receipt;
  const expected = typeof made === "number" && (before.data_files ?? 0) - Number(taken) + made;
  const outcome = (key: string) => {
    if (after[key] == null)
      return key === "data_files" && expected ? <b>about {count(expected)}</b> : NONE;
    return after[key] === before[key] ? (
      <span class="muted">unchanged</span>
    ) : (
      <b>{figure(key, after[key])}</b>
    );
  };
  return (
    <DataTable
      label="Before and after"
      rows={Object.keys(before).filter((key) => before[key] || after[key])}
      rowKey={(key) => key}
      columns={[
        { title: "The table", cell: labelOf },
        { title: "Before", kind: "number", cell: (key) => figure(key, before[key]) },
        { title: "After", kind: "number", cell: outcome },
      ]}
    />
  );
}

export function ReceiptCost({ currency, projected, measured }: NonNullable<Receipt["cost"]>) {
  const rows: [string, (of?: Estimate) => string][] = [
    ["Fewer files", (of) => count(of?.fewer_files)],
    ["Freed", (of) => bytes(of?.freed_bytes)],
    ["Duration", (of) => duration(of?.duration_ms)],
    ["Cost of the run", (of) => money(of?.cost, currency)],
    ["Saving a month", (of) => money(of?.monthly_saving, currency)],
  ];
  return (
    <DataTable
      label="Estimated and measured"
      rows={rows}
      rowKey={([label]) => label}
      columns={[
        { title: "Figure", cell: ([label]) => label },
        {
          title: "Estimated",
          kind: "number",
          cell: ([, show]) => <span class="muted">{show(projected)}</span>,
        },
        { title: "Measured", kind: "number", cell: ([, show]) => show(measured) },
      ]}
    />
  );
}

function Omissions({ kind, of }: { kind: string; of?: Omission[] }) {
  if (!of?.length) return null;
  return (
    <Notice tone={kind === "Failed" ? "bad" : "warn"}>
      <b>{kind}</b>
      <ul>
        {of.map(({ partition, scope = partition, reason }) => (
          <li>
            {scope && <code>{scope}: </code>}
            {reason}
          </li>
        ))}
      </ul>
    </Notice>
  );
}

export function ExpiredPartitions({ receipt }: { receipt: Partial<Receipt> }) {
  const { expired_partitions: total, partitions, column, cutoff, dry_run } = receipt;
  if (!total || !Array.isArray(partitions)) return null;
  return (
    <>
      <p>
        {dry_run ? "Would drop" : "Dropped"} <b>{plural(total, "partition")}</b> with{" "}
        <code>{String(column)}</code> before {dateTime(String(cutoff))}
        {partitions.length < total && `, ${count(partitions.length)} of which are listed`}:
      </p>
      <Code label="Expired partitions">{[...partitions].sort().join("\n")}</Code>
    </>
  );
}

export function ReceiptBody({ receipt }: { receipt: Receipt }) {
  const counters = Object.entries(receipt).filter(
    ([key, value]) =>
      (key.endsWith("snapshot_id") || typeof value === "number") &&
      value &&
      !/^elapsed_ms$|^(skipped|deferred|failed)_count$/.test(key),
  );
  const files = Array.isArray(receipt.files) ? receipt.files : [];
  return (
    <>
      {receipt.error && <Notice tone="bad">{sentence(receipt.error)}</Notice>}
      {receipt.reason && <p>{sentence(receipt.reason)}.</p>}
      {receipt.warnings?.map((warning) => (
        <Notice tone="warn">{sentence(warning)}</Notice>
      ))}
      <Omissions kind="Failed" of={receipt.failed} />
      <Omissions kind="Deferred" of={receipt.deferred} />
      <Omissions kind="Skipped" of={receipt.skipped} />
      <ExpiredPartitions receipt={receipt} />
      <BeforeAfter {...receipt} />
      {counters.length > 0 && (
        <Facts rows={counters.map(([key, value]) => [labelOf(key), figure(key, value)])} />
      )}
      {files.length > 0 && (
        <details>
          <summary>Files{files.length > MOST_FILES && `, the first ${MOST_FILES}`}</summary>
          <Code label="Files">
            {files.slice(0, MOST_FILES).map((file) => `${file.action} ${file.path}\n`)}
          </Code>
        </details>
      )}
    </>
  );
}
