import { apiUrl, path } from "../../api/client";
import { useApi } from "../../api/hooks";
import type { Receipt, RunList } from "../../api/work";
import { dateTime, duration, plural, sentence, words } from "../../lib/format";
import { runUrl, taskUrl, useParams, type TableRef } from "../../lib/router";
import { hoursAgo, LakehouseFilter } from "../../parts/filters";
import { effectOf, ReceiptBody, ReceiptCost } from "../../parts/Receipt";
import { RunDialog } from "../../parts/RunDialog";
import { RunTable } from "../../parts/RunTable";
import { usePaging } from "../../ui/DataTable";
import { Opener } from "../../ui/Dialog";
import { choicesOf, Filter, type Choice } from "../../ui/form";
import { Card, Code, Facts, Page } from "../../ui/layout";
import { Status, TableLink, toneOf } from "../../ui/marks";
import { Empty, Load } from "../../ui/states";

const OUTCOMES = [
  "done",
  "nothing-to-do",
  "skipped",
  "deferred",
  "failed",
  "stopped",
  "running",
  "interrupted",
];
const OPERATIONS = [
  "compact",
  "convert-deletes",
  "rewrite-position-deletes",
  "rewrite-manifests",
  "compute-stats",
  "expire-snapshots",
  "remove-orphans",
  "expire-data",
  "set-properties",
  "rollback",
  "undo",
];

const PERIODS: Choice[] = [
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];

/** One lane for each operation, so that what ran together lines up. Keyboards use the list. */
function Timeline({ runs }: { runs: Receipt[] }) {
  const start = (run: Receipt) => Date.parse(run.started_at);
  const from = Math.min(...runs.map(start));
  const to = Math.max(...runs.map((run) => start(run) + (run.elapsed_ms ?? 0)), from + 1000);
  const share = (ms: number) => `${(100 * ms) / (to - from)}%`;
  return (
    <Card title="Timeline" about={`The ${plural(runs.length, "run")} listed below`}>
      <div class="timeline" aria-hidden="true">
        {[...new Set(runs.map((run) => run.operation))].sort().map((operation) => (
          <>
            <small class="muted">{words(operation)}</small>
            <div class="lane">
              {runs
                .filter((run) => run.operation === operation)
                .map((run) => (
                  <a
                    tabIndex={-1}
                    class={toneOf(run.status)}
                    href={runUrl(run.run ?? "")}
                    title={`${run.table}, ${dateTime(run.started_at)}: ${effectOf(run)}`}
                    style={{ left: share(start(run) - from), width: share(run.elapsed_ms ?? 0) }}
                  />
                ))}
            </div>
          </>
        ))}
        <small class="row apart muted">
          <span>{dateTime(from)}</span>
          <span>{dateTime(to)}</span>
        </small>
      </div>
    </Card>
  );
}

/** Those of one table, or of all. */
export function Receipts({ of }: { of?: TableRef }) {
  const [{ status, operation, lakehouse, hours }, set] = useParams();
  const since = PERIODS.some(([value]) => value === hours) ? hoursAgo(Number(hours)) : undefined;
  const filters = { status, operation, lakehouse, since, table: of?.table };
  const paging = usePaging();
  const loaded = useApi<RunList>("/runs", { ...filters, ...paging.query }, 5000);
  const empty =
    status || operation || since ? (
      <Empty title="No run matches">Try another outcome, operation or period.</Empty>
    ) : (
      <Empty title="Nothing has run yet">
        Assign a <a href="/policies">policy</a>, or choose Preview and run on a table.
      </Empty>
    );
  return (
    <>
      <div class="toolbar">
        <Filter
          label="Operation"
          all="Any operation"
          value={operation}
          onChange={(operation) => set({ operation })}
          choices={choicesOf(OPERATIONS)}
        />
        <Filter
          label="Outcome"
          all="Any outcome"
          value={status}
          onChange={(status) => set({ status })}
          choices={choicesOf(OUTCOMES)}
        />
        <Filter
          label="Period"
          all="Any time"
          value={hours}
          onChange={(hours) => set({ hours })}
          choices={PERIODS}
        />
        {!of && <LakehouseFilter />}
        <a class="button" href={apiUrl("/runs.csv", filters)}>
          Export as CSV
        </a>
      </div>
      <Load from={loaded}>
        {({ runs, total, total_is_at_least }) => (
          <>
            {runs.length > 1 && <Timeline runs={runs} />}
            <Card flush>
              <RunTable
                runs={runs}
                without={of && ["Table"]}
                paging={paging}
                total={total}
                atLeast={total_is_at_least}
                empty={empty}
              />
            </Card>
          </>
        )}
      </Load>
    </>
  );
}

function Undo({ receipt: { run, table, lakehouse, operation } }: { receipt: Receipt }) {
  return (
    <Opener text="Undo" needs="operator">
      {(close) => (
        <RunDialog
          title={`Undo ${operation} on ${table}`}
          verb="Undo the run"
          danger="Later commits are kept."
          request={{ command: "undo", run, table, lakehouse }}
          onClose={close}
        />
      )}
    </Opener>
  );
}

export function ReceiptPage({ id }: { id: string }) {
  const loaded = useApi<Receipt>(path`/runs/${id}`);
  const receipt = loaded.data;
  return (
    <Page
      title={receipt ? `${words(receipt.operation)} on ${receipt.table}` : "Receipt"}
      parent={["Runs", "/runs"]}
      badge={receipt && <Status of={receipt.status} />}
      about={receipt?.why && `Why: ${receipt.why}`}
      actions={
        receipt && (
          <>
            {receipt.task && (
              <a class="button" href={taskUrl(receipt.task)}>
                Open the log
              </a>
            )}
            {!!receipt.snapshot_ids?.length && <Undo receipt={receipt} />}
          </>
        )
      }
    >
      <Load from={loaded}>
        {(receipt) => (
          <div class="columns top">
            <Card title="What it did">
              <ReceiptBody receipt={receipt} />
            </Card>
            <div class="stack">
              <Card title="Receipt">
                <Facts
                  rows={[
                    ["Table", <TableLink to={receipt} />],
                    ["Run", <code>{receipt.run}</code>],
                    ["Started", dateTime(receipt.started_at)],
                    ["Started by", receipt.author],
                    ["Took", duration(receipt.elapsed_ms)],
                    ["Engine", receipt.engine && sentence(receipt.engine)],
                    ["Snapshots made", receipt.snapshot_ids?.join(", ")],
                  ]}
                />
                <details>
                  <summary>As JSON</summary>
                  <Code label="The receipt as JSON">{JSON.stringify(receipt, null, 2)}</Code>
                </details>
              </Card>
              {receipt.cost && (
                <Card title="Estimated and measured">
                  <ReceiptCost {...receipt.cost} />
                </Card>
              )}
            </div>
          </div>
        )}
      </Load>
    </Page>
  );
}
